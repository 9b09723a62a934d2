// KernelCache: names, attributes and directories.

#include "sievefs/cache/kernel_cache.h"

#include <absl/cleanup/cleanup.h>

namespace sievefs {
namespace {

bool has_mostly_empty_files(const Totals& totals) {
  constexpr uint64_t kMinEmptyFiles = 1000;
  return totals.empty_files >= kMinEmptyFiles && totals.empty_files > totals.files / 2;
}

}  // namespace

KernelCache::KernelCache(Kernel& kernel, const View& view, Index& index, const Source& source)
    : files_(kernel),
      kernel_(kernel),
      view_(view),
      index_(index),
      source_(source),
      needs_open_requests_(!source.has_only_images() &&
                           has_mostly_empty_files(index.read()->totals())),
      checks_empty_files_on_read_(!view.is_live() && !source.has_only_images() &&
                                  !needs_open_requests_),
      revalidator_(view, index, source),
      root_acl_(view),
      bare_nodes_(view, index),
      directories_(view),
      invalidator_(kernel, view, files_),
      prefetcher_(view, index, files_),
      remote_(std::make_shared<RemotePrefetcher>(view, index, source, files_)) {
  const auto tree = index_.write();
  tree->add_observer(&files_);  // The prefetcher can be at work on a file that was never shown.
  tree->add_observer(&directories_);
  tree->add_observer(&bare_nodes_, Tree::Interest::kShownNodes);
  tree->add_observer(&listings_, Tree::Interest::kShownNodes);
  tree->add_observer(&invalidator_, Tree::Interest::kShownNodes);
}

KernelCache::~KernelCache() {
  remote_->stop();
  const auto tree = index_.write();
  tree->remove_observer(&files_);
  tree->remove_observer(&directories_);
  tree->remove_observer(&bare_nodes_);
  tree->remove_observer(&listings_);
  tree->remove_observer(&invalidator_);
}

void KernelCache::prepare_to_tell(Caller caller, ViewNode& node, uint64_t era, HandleId reader) {
  if (!node.is_file()) return;
  const OpenFiles::Use use = files_.find(node.id, node.is_unsettled);
  if (!use) return;
  const SharedPages::Told told =
      use.pages().prepare_to_tell({.caller = caller,
                                   .size = static_cast<uint64_t>(node.attributes.st_size),
                                   .era = era,
                                   .is_lasting = !node.is_unsettled,
                                   .reader = reader,
                                   .openers = reader != 0 ? use.openers() : 0});
  node.attributes.st_size = static_cast<off_t>(told.size);
  if (told.has_lease) {
    node.is_unsettled = false;
    node.lifetime = SharedPages::kLease;
  }
}

bool KernelCache::may_list_attributes(const ViewNode& node) {
  if (node.has_failed || node.id == kNoNode) return false;
  const OpenFiles::Use use =
      node.is_file() ? files_.find(node.id, node.is_unsettled) : OpenFiles::Use();
  return !use || use.pages().is_known_size(node.attributes.st_size);
}

std::optional<ViewNode> KernelCache::lookup(Caller caller, NodeId directory,
                                            std::string_view name) {
  const uint64_t era = SharedPages::latest_era();
  std::optional<ViewNode> node = retries_.begin_lookup(caller)
                                     ? lookup_for_retry(caller, directory, name)
                                     : view_.lookup(directory, name, false);
  if (node) prepare_to_tell(caller, *node, era, 0);
  return node;
}

// There will be no third try, so a file that keeps being replaced is pinned for the OPEN.
std::optional<ViewNode> KernelCache::lookup_for_retry(Caller caller, NodeId directory,
                                                      std::string_view name) {
  constexpr int kMostTries = 100;
  for (int tries = 1;; ++tries) {
    const std::optional<ViewNode> node = view_.lookup(directory, name, true);
    if (!node) return node;
    std::optional<std::string> path = view_.path_of(node->id);
    std::shared_ptr<const Retries::Pin> pinned;
    try {
      if (node->is_unsettled) pinned = pin(*node);
    } catch (const Error&) {
      tries = kMostTries;  // A file that cannot be opened can still be looked up.
    }
    if (tries == kMostTries || (path && (pinned || !node->is_unsettled))) {
      if (path) retries_.note_lookup(caller, node->id, std::move(*path), std::move(pinned));
      return node;
    }
    view_.recheck(node->id);
  }
}

std::shared_ptr<const Retries::Pin> KernelCache::pin(const ViewNode& node) {
  std::optional<OpenFile> opened = view_.open_path_of(node.id);
  if (!opened) return nullptr;
  auto pinned = std::make_shared<Retries::Pin>();
  view_.with_file(node.id, opened->stat, [&](const View::FileState& state) {
    if (state.has_same_identity) pinned->use = files_.use(node.id, state.size);
  });
  if (!pinned->use) return nullptr;
  const timespec& ctime = node.attributes.st_ctim;
  pinned->settles_at =
      Timestamp{ctime.tv_sec, static_cast<uint32_t>(ctime.tv_nsec)} + kSettlingTime;
  pinned->file = std::make_shared<const SourceFile>(std::move(opened->file));
  return pinned;
}

std::shared_ptr<const Retries::Pin> KernelCache::find_pin(const Retries::Notes& notes) const {
  return notes.pin && source_.now() < notes.pin->settles_at ? notes.pin : nullptr;
}

std::shared_ptr<const SourceFile> KernelCache::find_held(Caller caller, NodeId id) {
  if (const OpenFiles::Use use = files_.find(id)) {
    if (auto file = use.pages().file()) return file;
  }
  const auto pinned = find_pin(retries_.find(caller, id));
  return pinned ? pinned->file : nullptr;
}

std::shared_ptr<const SourceFile> KernelCache::held(Caller caller, NodeId id) {
  if (auto file = find_held(caller, id)) return file;
  throw Gone();
}

ViewNode KernelCache::describe(Caller caller, NodeId id, HandleId reader) {
  const uint64_t era = SharedPages::latest_era();
  std::optional<ViewNode> node = view_.describe(id);
  if (!node) {
    // No event will come for it, so the kernel must ask each time.
    node = {.id = id, .is_unsettled = true};
    const auto remains = directories_.remains_of(id);
    node->attributes =
        remains ? remains->attributes : view_.attributes_of(held(caller, id)->stat());
  }
  prepare_to_tell(caller, *node, era, reader);
  return *node;
}

std::optional<std::string> KernelCache::read_xattr(Caller caller, NodeId id, const char* name) {
  if (id == kRootNode && std::string_view(name) == kAccessAcl) return root_acl_.get();
  const bool is_covered = BareNodes::covers(name);
  if (is_covered && bare_nodes_.contains(id)) return std::nullopt;
  const std::optional<OpenFile> opened = view_.open_for_metadata(id);
  if (!opened) return held(caller, id)->read_xattr(name);
  if (is_covered && bare_nodes_.examine(id, *opened) == "") return std::nullopt;
  return opened->file.read_xattr(name);
}

std::string KernelCache::list_xattrs(Caller caller, NodeId id) {
  if (bare_nodes_.contains(id)) return "";
  const std::optional<OpenFile> opened = view_.open_for_metadata(id);
  if (!opened) return held(caller, id)->list_xattrs();
  std::optional<std::string> names = bare_nodes_.examine(id, *opened);
  return names ? std::move(*names) : opened->file.list_xattrs();
}

bool KernelCache::allows(Caller caller, NodeId id, int access) {
  const std::optional<OpenFile> opened = view_.open_for_metadata(id);
  return opened ? opened->file.allows(access) : held(caller, id)->allows(access);
}

void KernelCache::invalidate_attributes(NodeId id) {
  if (const OpenFiles::Use use = files_.find(id)) {
    use.pages().invalidate(/*with_pages=*/false, /*is_forced=*/true);
  } else {
    kernel_.drop_attributes(id);
  }
}

void KernelCache::forget(NodeId id) {
  files_.forget(id);
  bare_nodes_.forget(id);
}

int KernelCache::refuse(Caller caller, NodeId id) {
  // It went between this caller's lookup and now, as it could have in the source.
  if (const auto path = retries_.find(caller, id).path; path && view_.lacks(*path)) return ENOENT;
  retries_.note_refusal(caller, id);
  return ESTALE;
}

ListingCache::Use KernelCache::open_directory(Caller caller, NodeId id, bool revalidates) {
  using Use = ListingCache::Use;
  directories_.open(id);  // First, or it could leave unnoticed once it has been found.
  absl::Cleanup undo = [&] { directories_.close(id); };
  // A hidden directory opens only on the second try, which those who are already in it make.
  const bool can_list = view_.open_directory(id, retries_.find(caller, id).was_refused);
  retries_.note_end(caller, id);
  if (revalidates && can_list && view_.is_live()) {
    // The caller's next stat() must not be answered from the kernel's cache.
    revalidator_.revalidate(id, [&](NodeId file) { invalidator_.drop_attributes_now(file); });
  }
  const Use use = can_list ? listings_.open(id) : Use::kBypass;
  if (use != Use::kKeep) kernel_.drop_attributes(id);  // For its link count.
  std::move(undo).Cancel();
  return use;
}

void KernelCache::release_directory(NodeId id, ListingCache::Use use) {
  listings_.close(id, use);
  directories_.close(id);
}

void KernelCache::list(NodeId directory, uint64_t cookie, View::ListVisitor visit) try {
  view_.list(directory, cookie, visit);
} catch (const Gone&) {
  const auto remains = directories_.remains_of(directory);
  if (!remains) throw;
  using Entry = OpenDirectories::Remains::Entry;
  auto entry = std::ranges::upper_bound(remains->entries, cookie, {}, &Entry::cookie);
  for (ViewNode node; entry != remains->entries.end(); ++entry) {
    node.attributes.st_ino = entry->inode;
    node.attributes.st_mode = entry->mode;
    if (!visit(entry->name.c_str(), node, entry->cookie)) return;
  }
}

void KernelCache::flush(std::span<const NodeId> other_directories) {
  remote_->drop_unused_since(SteadyClock::time_point::max());
  for (const NodeId id : other_directories) invalidator_.listing_changed(id);
  for (const NodeId id : files_.distrust_all()) invalidator_.drop_pages_soon(id);
  invalidator_.wait();
}

void KernelCache::tidy() {
  retries_.expire();
  files_.sweep();
  source_.fetcher().tidy();
}

}  // namespace sievefs
