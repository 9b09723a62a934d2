#include "sievefs/view/view.h"

#include <xxhash.h>

namespace sievefs {
namespace {

constexpr uint64_t kDotCookie = 1;
constexpr uint64_t kDotDotCookie = 2;  // An entry's cookie is this plus its slot.

bool is_in_view(const Tree& tree, NodeId id) {
  return tree.contains(id) && (tree.is_visible(id) || tree.is_directory(id));
}

void throw_if_failed(const Tree& tree, NodeId id) {
  if (const int code = tree.failure(id).code) throw Error(code, describe_failure(tree, id));
}

void check_readable(const Tree& tree, NodeId directory) {
  if (!tree.contains(directory)) throw Gone();
  if (!tree.is_directory(directory)) throw Error(ENOTDIR, "a file has no entries");
  throw_if_failed(tree, directory);
}

timespec to_timespec(Timestamp time) { return {time.seconds, time.nanos}; }

struct stat to_attributes(const FileStat& stat, const InodeMapper::Mapping& mapping) {
  struct stat attributes{};
  attributes.st_ino = mapping.map_inode(stat.identity.inode);
  attributes.st_mode = stat.mode;
  attributes.st_nlink = stat.links;
  attributes.st_uid = stat.uid;
  attributes.st_gid = stat.gid;
  attributes.st_size = static_cast<off_t>(stat.size);
  attributes.st_blksize = stat.block_size;
  attributes.st_blocks = static_cast<blkcnt_t>(stat.blocks);
  attributes.st_atim = to_timespec(stat.atime);
  attributes.st_mtim = to_timespec(stat.mtime);
  attributes.st_ctim = to_timespec(stat.ctime);
  return attributes;
}

}  // namespace

bool View::is_unsettled(const FileStat& stat, Timestamp now) const {
  return is_live_ && stat.ctime > now - kSettlingTime && stat.ctime < now + kSettlingTime;
}

struct stat View::attributes_of(const FileStat& stat) const {
  return to_attributes(stat, inode_mapper_.get_last_mapping(*index_.read(), stat.identity.device));
}

ViewNode View::make_node(const Tree& tree, NodeId id, Timestamp now,
                         const InodeMapper::Mapping* known_mapping) const {
  tree.mark_shown(id);
  const FileStat stat = tree.shown_stat(id);
  const InodeMapper::Mapping mapping =
      known_mapping != nullptr && known_mapping->device == stat.identity.device
          ? *known_mapping
          : inode_mapper_.get_mapping(tree, id, stat.identity.device);
  ViewNode node{id, to_attributes(stat, mapping), stat.is_file() && is_unsettled(stat, now),
                updater_.time_left_of_listing(tree.parent(id)), tree.failure(id).hides_attributes};
  // Some filesystems count no links, and the kernel would take such a file for deleted.
  node.attributes.st_nlink = std::max(stat.links, 1U);
  if (tree.is_behind_link(id)) {
    // It stands as a copy of the target, which tools must not take for a hard link.
    const std::string path = tree.path(id);
    node.attributes.st_ino =
        synthetic_inode(XXH3_64bits(path.data(), path.size()), stat.identity.inode);
    node.attributes.st_nlink = 1;
  }
  if (stat.is_directory()) node.attributes.st_nlink = 2 + tree.visible_subdirectories(id);
  return node;
}

bool View::is_remote(NodeId id) const {
  if (!source_.has_remote_parts()) return false;
  const auto tree = index_.read();
  return tree->contains(id) && source_.is_remote(tree->stat(id).identity.device);
}

bool View::is_as_indexed(NodeId id, Freshness freshness, const FileStat* version) const try {
  const std::optional<std::string> path = path_of(id);
  const std::optional<OpenFile> now =
      path ? source_.open_for_metadata(*path, freshness) : std::nullopt;
  if (!now || (version != nullptr && !version->same_version(now->stat))) return false;
  const auto tree = index_.read();
  return tree->contains(id) && tree->failure(id).code == 0 && tree->is_unchanged(id, now->stat);
} catch (const Error&) {
  return false;  // The closer look that follows meets the error too, and reports it.
}

// Looks at a remote node whose directory has not been listed lately. False if there was no need.
bool View::check_if_old(NodeId id) const {
  if (!source_.has_remote_parts()) return false;
  if (const auto tree = index_.read();
      !tree->contains(id) ||
      updater_.time_left_of_listing(tree->parent(id)) != SteadyClock::duration()) {
    return false;
  }
  if (id == kRootNode) {
    updater_.recheck_root();
  } else if (!is_as_indexed(id, Freshness::kUsual)) {
    updater_.recheck(id);
  }
  return true;
}

std::optional<ViewNode> View::describe(NodeId id) const {
  updater_.catch_up_path(id);
  const bool was_checked = check_if_old(id);
  for (bool may_retry = true;; may_retry = false) {
    {
      const auto tree = index_.read();
      if (!is_in_view(*tree, id)) return std::nullopt;
      ViewNode node = make_node(*tree, id, source_.now());
      if (was_checked) node.lifetime = updater_.remote_lifetime();
      if (!node.has_failed) return node;
      if (!may_retry) throw_if_failed(*tree, id);
    }
    updater_.recheck(id);
  }
}

bool View::is_visible(NodeId id) const {
  const auto tree = index_.read();
  return tree->contains(id) && tree->is_visible(id);
}

NodeId View::parent_of(NodeId id) const {
  const auto tree = index_.read();
  if (!tree->contains(id)) throw Gone();
  return tree->parent(id);
}

std::optional<std::string> View::path_of(NodeId id) const {
  const auto tree = index_.read();
  return is_in_view(*tree, id) ? std::optional(tree->path(id)) : std::nullopt;
}

bool View::lacks(std::string_view path) const {
  const auto tree = index_.read();
  const NodeId id = tree->find(path);
  return tree->failure(kRootNode).code == 0 && (id == kNoNode || !tree->is_visible(id));
}

// Whoever asks for what has failed has it looked at again, so a fault leaves no trace once past.
void View::retry_failures(NodeId directory, bool of_children_too, Patience patience) const {
  std::vector<NodeId> failed;
  if (const auto tree = index_.read(); tree->contains(directory)) {
    if (of_children_too) failed = tree->failed_children(directory);
    if (tree->failure(directory).code != 0) failed = {directory};
  }
  if (failed.empty()) return;
  for (const NodeId id : failed) updater_.recheck_later(id);
  updater_.catch_up_below(directory, patience);
}

// With the tree locked: whether the index can be taken at its word on this child, or on there being
// none.
bool View::is_sure_of(const Tree& tree, NodeId directory, NodeId child, bool is_exact) const {
  if (child != kNoNode && tree.failure(child).hides_attributes) return false;
  const bool may_be_old =
      is_exact || child == kNoNode || !tree.is_visible(child) ||
      (!tree.is_directory(child) && is_unsettled(tree.stat(child), source_.now()));
  return !may_be_old || !updater_.lacks_events(directory);
}

std::optional<ViewNode> View::lookup(NodeId directory, std::string_view name, bool is_exact) const {
  updater_.make_up_for_rule_events(directory);
  updater_.catch_up_path(directory, name);
  retry_failures(directory, false, Patience::kWaitForOwn);
  const auto find = [&](const Tree& tree) {
    check_readable(tree, directory);
    return tree.find(directory, name);
  };
  const auto is_sure = [&](const Tree& tree) {
    return is_sure_of(tree, directory, find(tree), is_exact);
  };
  bool was_checked = !is_sure(*index_.read());
  if (was_checked) updater_.recheck(directory, name);
  if (source_.has_remote_parts()) {
    const NodeId id = find(*index_.read());
    if (id != kNoNode && !was_checked) was_checked = check_if_old(id);
    if (id != kNoNode && !is_visible(id)) updater_.make_up_for_events(id, Patience::kPassOver);
  }

  for (bool may_wait = !updater_.is_idle();; may_wait = false) {
    NodeId id = kNoNode;
    {
      const auto tree = index_.read();
      id = find(*tree);
      if (id != kNoNode && tree->is_visible(id)) {
        if (tree->failure(id).hides_attributes) throw_if_failed(*tree, id);
        ViewNode node = make_node(*tree, id, source_.now());
        if (was_checked && node.lifetime) node.lifetime = updater_.remote_lifetime();
        return node;
      }
      if (id == kNoNode || tree->kind(id) == NodeKind::kFile || !may_wait) return std::nullopt;
    }
    updater_.catch_up_hidden(id);  // Its first accepted file, or its target, may be on its way.
  }
}

bool View::open_directory(NodeId id, bool may_be_hidden) const {
  const Patience patience = id == kRootNode ? Patience::kPassOver : Patience::kWaitForOwn;
  updater_.catch_up_path(id);
  updater_.make_up_for_events(id, patience);
  updater_.catch_up_below(id, patience);
  // If only a fault has kept it visible, it was still right to list it, and so it opens.
  if (!may_be_hidden && !is_visible(id)) throw Gone();
  retry_failures(id, true, patience);
  const auto tree = index_.read();
  if (id == kRootNode) return tree->failure(id).code == 0 && !updater_.is_stuck_at_root();
  check_readable(*tree, id);
  return true;
}

void View::list(NodeId directory, uint64_t cookie, ListVisitor visit) const {
  if (cookie == 0) {
    if (directory == kRootNode && updater_.is_stuck_at_root()) {
      updater_.catch_up_below(directory, Patience::kWaitForOwn);
    }
    // For an immutable view the kernel sends no OPENDIR.
    retry_failures(directory, !is_live_, Patience::kWaitForOwn);
  }
  const auto tree = index_.read();
  check_readable(*tree, directory);
  list_in(*tree, directory, cookie, visit);
}

void View::list_in(const Tree& tree, NodeId directory, uint64_t cookie, ListVisitor visit) const {
  const Timestamp now = source_.now();
  if (cookie < kDotCookie && !visit(".", make_node(tree, directory, now), kDotCookie)) return;
  if (cookie < kDotDotCookie &&
      !visit("..", make_node(tree, tree.parent(directory), now), kDotDotCookie)) {
    return;
  }
  const uint64_t after = std::max(cookie, kDotDotCookie) - kDotDotCookie;
  if (after != slot_of(after)) return;
  const InodeMapper::Mapping mapping =
      inode_mapper_.get_mapping(tree, directory, tree.stat(directory).identity.device);
  tree.each_child_after(directory, slot_of(after), [&](NodeId child) {
    return !tree.is_visible(child) ||
           visit(tree.name(child).data(), make_node(tree, child, now, &mapping),
                 kDotDotCookie + slot_of(child));
  });
}

void View::recheck_along(std::string_view path) const {
  for (size_t slash = 0; slash < path.size();) {
    const size_t end = std::min(path.find('/', slash + 1), path.size());
    const NodeId directory = index_.read()->find(path.substr(0, slash));
    if (directory == kNoNode) return;
    updater_.recheck(directory, path.substr(slash + 1, end - slash - 1));
    slash = end;
  }
}

std::string View::read_link(NodeId id) const {
  updater_.catch_up_path(id);
  const auto find = [&] {
    const auto tree = index_.read();
    if (!tree->contains(id)) throw Gone();
    if (tree->kind(id) != NodeKind::kLink) throw Error(EINVAL, "only a link has a target");
    const bool is_doubtful = tree->link(id).must_be_checked || tree->failure(id).code != 0 ||
                             updater_.lacks_events(tree->parent(id));
    return std::pair(tree->finding(id).link, is_doubtful);
  };
  if (find().second) {
    updater_.recheck(id);
    const std::shared_ptr<const Link> link = find().first;
    for (const std::string& path : link->needs) recheck_along(path);
  } else if (!updater_.is_idle()) {
    updater_.catch_up_hidden(id);
  }
  const auto tree = index_.read();
  if (!is_in_view(*tree, id)) throw Gone();
  throw_if_failed(*tree, id);
  return tree->link(id).text;
}

std::optional<OpenFile> View::open_path_of(NodeId id, Freshness freshness) const {
  const std::optional<std::string> path = path_of(id);
  return path ? source_.open_file(*path, freshness) : std::nullopt;
}

std::optional<OpenFile> View::open_file(NodeId id) const {
  updater_.catch_up_path(id);
  std::optional<OpenFile> file = open_path_of(id);
  {
    const auto tree = index_.read();
    if (!is_in_view(*tree, id)) return std::nullopt;
    const bool has_failed = tree->failure(id).code != 0;
    if (file && !has_failed && tree->is_unchanged(id, file->stat)) return file;
    if (!is_live_ && !has_failed) return std::nullopt;
  }
  updater_.recheck(id);
  const auto tree = index_.read();
  if (!is_in_view(*tree, id)) return std::nullopt;
  throw_if_failed(*tree, id);
  if (file && tree->is_unchanged(id, file->stat)) return file;
  // The index must not lag behind the opener, or the file would seem shorter than it is.
  throw_if_failed(*tree, tree->parent(id));
  if (file && (!tree->is_same_file(id, file->stat) || tree->stat(id).ctime < file->stat.ctime)) {
    file.reset();
  }
  return file;
}

std::optional<OpenFile> View::open_for_metadata(NodeId id) const {
  const std::optional<std::string> path = path_of(id);
  if (!path) return std::nullopt;
  std::optional<OpenFile> file = source_.open_for_metadata(*path);
  {
    const auto tree = index_.read();
    if (!tree->contains(id)) return std::nullopt;
    const Finding known = tree->finding(id);
    const bool is_known_by_path = known.stat.is_directory() || !known.has_stable_inode;
    if (file && (is_known_by_path ? file->stat.is_directory() == known.stat.is_directory()
                                  : file->stat.same_file(known.stat))) {
      return file;
    }
  }
  if (is_live_) updater_.recheck(id);
  return std::nullopt;
}

bool View::with_file(NodeId id, const FileStat& opened,
                     absl::FunctionRef<void(const FileState&)> use) const {
  const Timestamp now = source_.now();
  const auto tree = index_.read();
  if (!tree->contains(id) || !tree->is_visible(id) || tree->kind(id) != NodeKind::kFile) {
    return false;
  }
  const bool is_as_opened = tree->is_unchanged(id, opened);
  // A remote writer's close raises no event, so there the mark would stay for good.
  const bool is_being_written =
      is_live_ && tree->is_being_written(id) && !updater_.is_remote(tree->parent(id));
  const Finding known = tree->finding(id);
  use({known.stat.size, !known.has_stable_inode || known.stat.same_file(opened),
       is_as_opened && !is_unsettled(opened, now) && !is_being_written});
  return true;
}

bool View::if_followed(NodeId id, const OpenFile& opened, absl::FunctionRef<void()> use) const {
  if (is_unsettled(opened.stat, source_.now())) return false;
  if (source_.traits(opened.file, opened.stat.identity.device).is_remote) return false;
  const auto tree = index_.read();
  if (!tree->contains(id) || !tree->is_unchanged(id, opened.stat)) return false;
  if (updater_.lacks_events(tree->is_directory(id) ? id : tree->parent(id))) return false;
  use();
  return true;
}

std::optional<FileStat> View::settled_root() const {
  const FileStat root = index_.read()->stat(kRootNode);
  return is_unsettled(root, source_.now()) ? std::nullopt : std::optional(root);
}

std::vector<std::pair<NodeId, FileStat>> View::unsettled_ancestry(NodeId id) const {
  const Timestamp now = source_.now();
  const auto tree = index_.read();
  std::vector<std::pair<NodeId, FileStat>> unsettled;
  for (; tree->contains(id); id = tree->parent(id)) {
    const FileStat stat = tree->stat(id);
    // A change to a remote root is found during the very request that checks it, however old it is.
    const bool is_remote_root = id == kRootNode && is_live_ && source_.root_traits().is_remote;
    if (is_remote_root || is_unsettled(stat, now)) unsettled.emplace_back(id, stat);
    if (id == kRootNode) break;
  }
  return unsettled;
}

void View::catch_up_everywhere(bool is_for_listing) const {
  const SteadyClock::time_point began = SteadyClock::now();
  if (updater_.health().unwatched > 0 && (is_for_listing || began > rescan_serves_until_.load())) {
    updater_.rescan(Patience::kWaitForAnything);
    const SteadyClock::time_point ended = SteadyClock::now();
    if (is_for_listing) rescan_serves_until_ = ended + (ended - began) + std::chrono::seconds(1);
  }
  updater_.list_old_directories();
  // What failed before may be readable by now, and a plan must not lack it.
  const auto failures = index_.read()->failures();
  for (const auto& [id, failure] : failures) updater_.recheck_later(id);
  updater_.catch_up_below(kRootNode, Patience::kWaitForAnything);
}

}  // namespace sievefs
