#include "sievefs/cache/bare_nodes.h"

namespace sievefs {

bool BareNodes::covers(std::string_view name) {
  return name == kLabel || name.starts_with("system.posix_acl_");
}

bool BareNodes::contains(NodeId id) {
  view_.catch_up(id);
  return is_known(id);
}

bool BareNodes::is_known(NodeId id) {
  const MutexLock lock(mutex_);
  return bare_.contains(id);
}

std::optional<std::string> BareNodes::examine(NodeId id, const OpenFile& opened) {
  if (!view_.if_followed(id, opened, [] {})) return std::nullopt;
  std::string names = opened.file.list_xattrs();
  if (names.empty()) {
    // Asking again holds the tree still, so that no change can come between.
    view_.if_followed(id, opened, [&] {
      const MutexLock lock(mutex_);
      bare_.insert(id);
    });
  }
  return names;
}

void BareNodes::examine_next(NodeId id) noexcept try {
  if (id == kRootNode || !is_known(id)) return;
  NodeId next = kNoNode;
  if (const auto tree = index_.read(); tree->contains(id)) {
    size_t visits_left = 16;
    tree->each_child_after(tree->parent(id), slot_of(id), [&](NodeId child) {
      if (tree->is_visible(child) && tree->kind(child) == NodeKind::kFile) next = child;
      return next == kNoNode && --visits_left > 0;
    });
  }
  if (next == kNoNode || is_known(next) || view_.is_remote(next)) return;
  if (const std::optional<OpenFile> opened = view_.open_for_metadata(next)) examine(next, *opened);
} catch (const std::exception&) {
  // Whoever asks for that file meets the error.
}

void BareNodes::forget(NodeId id) {
  const MutexLock lock(mutex_);
  bare_.erase(id);
}

}  // namespace sievefs
