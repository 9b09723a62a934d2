#include "sievefs/index/tree.h"

#include <ranges>

namespace sievefs {
namespace {

constexpr Slot kRootSlot = kRootNode;

NodeKind kind_of(const Finding& found) {
  if (found.link) return NodeKind::kLink;
  return found.stat.is_directory() ? NodeKind::kDirectory : NodeKind::kFile;
}

}  // namespace

bool operator==(const Finding& left, const Finding& right) {
  const auto plain = [](const Finding& one) {
    return std::tie(one.stat, one.accepted, one.is_followed, one.pool, one.has_stable_inode,
                    one.error);
  };
  return plain(left) == plain(right) &&
         (left.link && right.link ? *left.link == *right.link : left.link == right.link);
}

Tree::Tree(const Options& options) : options_(options) {
  blocks_.push_back(std::make_unique<Block>());
  Finding root;
  root.stat.mode = S_IFDIR;
  occupy(allocate(kRootSlot, ""), root);
  node(kRootNode).visible = node(kRootNode).is_solid = true;
  mark_shown(kRootNode);
}

bool Tree::contains(NodeId id) const {
  if (slot_of(id) >= next_slot_ || !node(id).in_use || id_of(slot_of(id)) != id) return false;
  if (removed_.empty()) return true;
  for (Slot at = slot_of(id); at != kRootSlot; at = node(at).parent) {
    if (node(at).is_removed) return false;
  }
  return true;
}

NodeId Tree::find(NodeId directory, std::string_view name) const {
  const auto& children = contents(directory).by_name;
  const auto found = children.find(name);
  return found == children.end() ? kNoNode : id_of(*found);
}

NodeId Tree::find(std::string_view path) const {
  NodeId at = kRootNode;
  while (!path.empty() && at != kNoNode) {
    const std::string_view name = path.substr(1, path.find('/', 1) - 1);
    at = is_directory(at) ? find(at, name) : kNoNode;
    path.remove_prefix(name.size() + 1);
  }
  return at;
}

std::string Tree::path(NodeId id) const {
  size_t end = 0;
  for (Slot at = slot_of(id); at != kRootSlot; at = node(at).parent) end += name_of(at).size() + 1;
  std::string path(end, '/');
  for (Slot at = slot_of(id); at != kRootSlot; at = node(at).parent) {
    const std::string_view name = name_of(at);
    end -= name.size() + 1;
    name.copy(&path[end + 1], name.size());
  }
  return path;
}

void Tree::mark_shown(NodeId id) const {
  if (!is_shown(id)) shown_bits(id) |= shown_bit(id);
}

Finding Tree::finding(NodeId id) const {
  const Node& known = node(id);
  Finding found{stat(id), known.visible, known.is_followed, known.pool, known.has_stable_inode};
  if (known.kind == NodeKind::kDirectory) found.accepted = contents(id).is_always_shown;
  if (known.kind == NodeKind::kLink) {
    found.accepted = accepted_links_.contains(slot_of(id));
    found.link = links_.all().at(slot_of(id));
  }
  return found;
}

Timestamp Tree::judged_mtime(NodeId id) const {
  return kind(id) == NodeKind::kLink ? link(id).mtime : stat(id).mtime;
}

void Tree::each_link(absl::FunctionRef<void(NodeId, const Link&)> visit) const {
  for (const auto& [slot, one] : links_.all()) {
    if (contains(id_of(slot))) visit(id_of(slot), *one);
  }
}

DirectoryRules Tree::get_inherited_rules(NodeId directory) const {
  std::vector<Slot> lineage;
  for (Slot at = slot_of(directory); at != kRootSlot; at = node(at).parent) lineage.push_back(at);
  DirectoryRules rules;
  size_t path_length = 0;
  for (const Slot slot : lineage | std::views::reverse) {
    rules.descend(own_rules(node(slot).parent), path_length);
    path_length += name_of(slot).size() + 1;
  }
  return rules;
}

bool Tree::is_rejected_by_own_rules(std::string_view path) const {
  DirectoryRules rules;
  NodeId directory = kRootNode;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start + 1), path.size());
    if (directory != kNoNode && is_directory(directory)) {
      const OwnRulesPtr& own = own_rules(directory);
      if (own && !own->exclusion().empty()) return true;
      rules.descend(own, start);
      if (end < path.size()) directory = find(directory, path.substr(start + 1, end - start - 1));
    }
    const IgnoreList::Line* line = rules.match(path.substr(0, end), end < path.size());
    if (line != nullptr && !line->is_negated) return true;
    start = end;
  }
  return false;
}

uint32_t Tree::visible_subdirectories(NodeId directory) const {
  return contents(directory).visible_subdirectories;
}

bool Tree::is_unchanged(NodeId file, const FileStat& now) const {
  const FileStat known = stat(file);
  return known.same_version(now) && (!node(file).has_stable_inode || known.same_file(now));
}

bool Tree::is_same_file(NodeId file, const FileStat& now) const {
  // Without inode numbers to go by, a write cannot be told from a replacement. Taking it for one
  // keeps the readers of the old file from sharing the kernel's pages with those of the new.
  if (options_.freeze_files || !node(file).has_stable_inode) return is_unchanged(file, now);
  return stat(file).same_file(now);
}

Failure Tree::failure(NodeId id) const {
  if (failures_.empty()) return {};
  const auto found = failures_.find(failure_key(id));
  return found == failures_.end() ? Failure{} : found->second;
}

std::vector<std::pair<NodeId, Failure>> Tree::failures() const {
  std::vector<std::pair<NodeId, Failure>> all;
  for (const auto& [key, failure] : failures_) {
    if (contains(key.second)) all.emplace_back(key.second, failure);
  }
  return all;
}

std::vector<NodeId> Tree::failed_children(NodeId directory) const {
  std::vector<NodeId> children;
  for (auto at = failures_.upper_bound({slot_of(directory), kRootNode});
       at != failures_.end() && at->first.first == slot_of(directory); ++at) {
    if (contains(at->first.second)) children.push_back(at->first.second);
  }
  return children;
}

void Tree::each_child_after(NodeId directory, Slot after, Visitor visit) const {
  const auto& children = contents(directory).by_slot;
  for (auto at = children.upper_bound(after); at != children.end() && visit(id_of(*at));) ++at;
}

void Tree::each_child_before(NodeId directory, Slot before, Visitor visit) const {
  const auto& children = contents(directory).by_slot;
  auto at = children.lower_bound(before);
  while (at != children.begin() && visit(id_of(*--at))) continue;
}

void Tree::each_child_by_name(NodeId directory, std::string_view after, Visitor visit) const {
  const auto& children = contents(directory).by_name;
  for (auto at = children.upper_bound(after); at != children.end() && visit(id_of(*at));) ++at;
}

void Tree::each_modified_since(Timestamp time, Visitor visit) const {
  for (auto at = by_mtime_.lower_bound(MtimeKey{time, 0}); at != by_mtime_.end(); ++at) {
    if (contains(id_of(*at)) && !visit(id_of(*at))) return;
  }
}

std::vector<NodeId> Tree::links_to(const FileIdentity& file) const {
  std::vector<NodeId> links;
  for (auto at = by_inode_.lower_bound(InodeKey{file.inode, 0});
       at != by_inode_.end() && node(*at).stat.inode == file.inode; ++at) {
    if (stat(*at).identity == file && contains(id_of(*at))) links.push_back(id_of(*at));
  }
  return links;
}

// A directory is known by its path alone. An overlay gives it a new identity when it is first
// written to, and FUSE whenever the kernel has forgotten it; a shell that sits in it must not care.
bool Tree::continues(NodeId old, const Finding& found) const {
  if (found.error != 0) return true;
  if (node(old).is_followed != found.is_followed || kind(old) != kind_of(found)) return false;
  if (found.link && found.link->text != link(old).text) return false;
  return is_directory(old) || is_same_file(old, found.stat);
}

NodeId Tree::put(NodeId directory, std::string_view name, const Finding& found, Write write) {
  Directory& children = directories_.at(slot_of(directory));
  // A scan brings names in order, which makes each an append.
  const bool is_last = children.by_name.empty() || name_of(*children.by_name.rbegin()) < name;
  const NodeId old = is_last ? kNoNode : find(directory, name);
  if (old != kNoNode && continues(old, found)) {
    update(old, found, write);
    return old;
  }

  // Until the end the directory counts one entry too many, or replacing its only one would hide it.
  const int spare = old != kNoNode && node(old).visible ? 1 : 0;
  const int solid_spare = old != kNoNode && node(old).is_solid ? 1 : 0;
  children.visible_entries += spare;
  children.solid_entries += solid_spare;
  Slot slot = slot_of(old);
  if (old != kNoNode && !is_directory(old)) {
    show(slot, Presence::kHidden, false);
    vacate(slot);
  } else {
    if (old != kNoNode) remove(old);
    slot = allocate(slot_of(directory), name);
    children.by_name.insert(children.by_name.end(), slot);
    children.by_slot.insert(children.by_slot.end(), slot);
  }
  occupy(slot, found);
  node(slot).being_written = write == Write::kOngoing;
  if (node(slot).kind != NodeKind::kFile) {
    show(slot, presence_due(slot), false);
  } else if (found.accepted) {
    show(slot, Presence::kSolid, false);
  }
  if (found.error != 0) set_failure(id_of(slot), {found.error, true});
  children.visible_entries -= spare;
  children.solid_entries -= solid_spare;
  spare > 0 ? settle(slot_of(directory)) : settle_links();
  return id_of(slot);
}

void Tree::update(NodeId id, const Finding& found, Write write) {
  if (found.error != 0) return set_failure(id, {found.error, true});
  if (is_directory(id)) {
    // That it can be examined does not yet show that it can be read.
    set_failure(id, {failure(id).code, false, failure(id).is_of_rules});
    set_directory_stat(id, found.stat);
    directories_.at(slot_of(id)).is_always_shown = found.accepted;
    settle(slot_of(id));
  } else {
    set_failure(id, {});
    update_file(id, found, write);
  }
}

void Tree::remove(NodeId id) {
  const Slot slot = slot_of(id);
  const Slot above = node(slot).parent;
  if (is_directory(id)) {
    notify(id, &TreeObserver::directory_leaving, *this, id);
    if (links_.has_needs()) links_.find_dependents(path(id), true, doubtful_links_);
  }
  show(slot, Presence::kHidden, false);
  directories_.at(above).by_name.erase(slot);
  directories_.at(above).by_slot.erase(slot);
  discard(slot);
  settle_links();
}

void Tree::discard(Slot slot) {
  if (is_directory(slot) && !contents(slot).by_slot.empty()) {
    node(slot).is_removed = true;
    removed_.push_back(slot);
    ++version_;
    return;
  }
  vacate(slot);
  release(slot);
}

bool Tree::reap(size_t count) {
  for (; count > 0 && !removed_.empty(); --count) {
    Slot slot = removed_.back();
    Directory& children = directories_.at(slot);
    children.by_name.clear();
    if (children.by_slot.empty()) {
      removed_.pop_back();
    } else {
      slot = children.by_slot.extract(std::prev(children.by_slot.end())).value();
    }
    discard(slot);
  }
  return !removed_.empty();
}

void Tree::set_directory_stat(NodeId directory, const FileStat& stat) {
  if (stat == this->stat(directory)) return;
  if (stat.mtime != this->stat(directory).mtime) moved_mtimes_.erase(slot_of(directory));
  index_mtime(slot_of(directory), -1);
  node(directory).stat = packer_.pack(stat);
  index_mtime(slot_of(directory), +1);
  notify(directory, &TreeObserver::attributes_changed, directory);
}

void Tree::begin_indexing_mtimes() {
  if (std::exchange(options_.index_mtimes, true)) return;
  for (Slot slot = kRootSlot; slot < next_slot_; ++slot) {
    if (node(slot).in_use) index_mtime(slot, +1);
  }
}

void Tree::set_failure(NodeId id, Failure failure) {
  if (failure == this->failure(id)) return;
  ++version_;
  failures_.erase(failure_key(id));
  if (failure.code != 0) failures_[failure_key(id)] = failure;
  notify(id, &TreeObserver::attributes_changed, id);
  if (!is_directory(id)) return;
  notify(id, &TreeObserver::listing_changed, id);
  settle(slot_of(id));
}

Slot Tree::allocate(Slot parent, std::string_view name) {
  const NameStore::Position position = names_.add(name);
  Slot slot = next_slot_;
  if (free_slots_.empty()) {
    if (slot % kNodesPerBlock == 0) {
      blocks_.push_back(std::make_unique<Block>());
    }
    ++next_slot_;
  } else {
    slot = free_slots_.back();
    free_slots_.pop_back();
  }
  node(slot).parent = parent;
  node(slot).name = position;
  node(slot).name_length = name.size();
  return slot;
}

void Tree::release(Slot slot) {
  names_.remove(node(slot).name, node(slot).name_length);
  free_slots_.push_back(slot);
}

void Tree::occupy(Slot slot, const Finding& found) {
  Node& fresh = node(slot);
  fresh.stat = packer_.pack(found.stat);
  fresh.pool = found.pool;
  fresh.in_use = true;
  fresh.is_removed = false;
  fresh.has_stable_inode = found.has_stable_inode;
  fresh.kind = kind_of(found);
  fresh.visible = fresh.is_solid = false;
  fresh.is_followed = found.is_followed;
  fresh.behind_link = found.is_followed || node(fresh.parent).behind_link;
  if (fresh.kind == NodeKind::kDirectory) {
    directories_.try_emplace(slot, this).first->second.is_always_shown = found.accepted;
  } else if (options_.index_inodes) {
    by_inode_.insert(by_inode_.end(), slot);
  }
  if (found.link) set_link(slot, found);
  index_mtime(slot, +1);
}

void Tree::set_link(Slot slot, const Finding& found) {
  links_.set(slot, found.link);
  accepted_links_.erase(slot);
  if (found.accepted) accepted_links_.insert(slot);
  ++version_;
}

void Tree::vacate(Slot slot) {
  Node& old = node(slot);
  notify(slot, &TreeObserver::node_removed, id_of(slot), stat(slot));
  index_mtime(slot, -1);
  if (old.kind == NodeKind::kDirectory) {
    directories_.erase(slot);
    moved_mtimes_.erase(slot);
  } else {
    by_inode_.erase(slot);
    count_in_totals(slot, -1);
  }
  if (old.kind == NodeKind::kLink) set_link(slot, {});
  if (!failures_.empty()) version_ += failures_.erase(failure_key(id_of(slot)));
  if (is_shown(slot)) shown_bits(slot) &= ~shown_bit(slot);
  old.in_use = false;
  ++old.generation;
}

// Or a link.
void Tree::update_file(NodeId id, const Finding& found, Write write) {
  const Slot slot = slot_of(id);
  const Finding old = finding(id);
  if (found.link) write = Write::kNone;  // That was to its target.
  // A write moves both times together, which setting the mtime by hand does not.
  const bool shows_write =
      old.stat.mtime != found.stat.mtime && found.stat.mtime == found.stat.ctime;
  if (write != Write::kNone || shows_write) node(id).being_written = write != Write::kFinished;
  if (old == found && write == Write::kNone) return;

  const bool is_new_version = !old.stat.same_version(found.stat);
  const bool replans = is_new_version || old.pool != found.pool || found.link;
  const bool is_renumbered =
      old.stat.identity.inode != found.stat.identity.inode && by_inode_.erase(slot) > 0;
  const auto account = [&](int sign) {
    if (!replans) return;
    index_mtime(slot, sign);
    count_in_totals(slot, sign);
  };
  account(-1);
  node(id).stat = packer_.pack(found.stat);
  node(id).pool = found.pool;
  node(id).has_stable_inode = found.has_stable_inode;
  if (found.link) set_link(slot, found);
  account(+1);
  if (is_renumbered) by_inode_.insert(slot);

  const Presence as_file = found.accepted ? Presence::kSolid : Presence::kHidden;
  show(slot, found.link ? presence_due(slot) : as_file, true);
  settle_links();
  if (!found.link && (write != Write::kNone || is_new_version)) {
    notify(id, &TreeObserver::content_changed, id, std::max(old.stat.size, found.stat.size));
  } else {
    notify(id, &TreeObserver::attributes_changed, id);
  }
}

void Tree::index_mtime(Slot slot, int sign) {
  if (options_.index_mtimes && sign > 0) by_mtime_.insert(slot);
  if (options_.index_mtimes && sign < 0) by_mtime_.erase(slot);
}

void Tree::count_in_totals(Slot slot, int sign) {
  if (!node(slot).visible || is_directory(slot)) return;
  if (kind(slot) == NodeKind::kLink) {
    totals_.links += sign;
  } else {
    totals_.files += sign;
    if (node(slot).stat.size == 0) totals_.empty_files += sign;
    totals_.bytes += sign * node(slot).stat.size;
  }
  ++version_;
}

}  // namespace sievefs
