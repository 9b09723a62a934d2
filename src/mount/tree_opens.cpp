// TreeHandlers: what is open.

#include <absl/cleanup/cleanup.h>

#include "sievefs/base/error.h"
#include "sievefs/mount/control.h"
#include "sievefs/mount/fuse_kernel.h"
#include "sievefs/mount/guests.h"
#include "sievefs/mount/read_reply.h"
#include "sievefs/mount/tree_handlers.h"

namespace sievefs {

bool TreeHandlers::has_lost_permission(fuse_req_t request, NodeId id, unsigned access) {
  if (is_from_owner(request)) return false;
  return std::ranges::any_of(view_.unsettled_ancestry(id), [&](const auto& unsettled) {
    const auto& [node, stat] = unsettled;
    std::optional<std::string> acl;
    try {
      acl = cache_.read_xattr(caller_of(request), node, kAccessAcl);
    } catch (const Gone&) {
      // It has been replaced since it was opened, and its mode is all that is left to go by.
    }
    return is_refused(request, stat, acl.value_or(""), node == id ? access : X_OK);
  });
}

void TreeHandlers::opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  using Use = ListingCache::Use;
  const bool is_for_command = node == kRootNode && (info->flags & kControlOpenFlag) != 0;
  const Use use = cache_.open_directory(caller_of(request), node, !is_for_command);
  absl::Cleanup undo = [&] {
    cache_.release_directory(node, use == Use::kRefill ? Use::kKeep : use);
  };
  info->fh = static_cast<uint64_t>(use);
  info->cache_readdir = use == Use::kBypass ? 0 : 1;
  info->keep_cache = use == Use::kRefill ? 0 : 1;
  if (has_lost_permission(request, node, R_OK)) {
    fuse_reply_err(request, EACCES);
  } else if (fuse_reply_open(request, info) == 0) {
    std::move(undo).Cancel();
  }
}

void TreeHandlers::releasedir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  cache_.release_directory(node, static_cast<ListingCache::Use>(info->fh));
  fuse_reply_err(request, 0);
}

void TreeHandlers::open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  constexpr int kToExecute = 0x20;  // The kernel's __FMODE_EXEC.
  const OpenFiles::Opened opened =
      cache_.open(caller_of(request), node, (info->flags & O_DIRECT) != 0);
  absl::Cleanup undo = [&] { cache_.release(node, opened.handle); };
  info->fh = opened.handle;
  // We have dropped what had to go. If the kernel did that, the caller would wait beyond any signal
  // for pages that others are reading from a stuck source.
  info->keep_cache = opened.decision == OpenDecision::kPassThrough ? 0 : 1;
  FuseKernel::attach(opened.backing, *info);
  if (has_lost_permission(request, node, (info->flags & kToExecute) != 0 ? X_OK : R_OK)) {
    fuse_reply_err(request, EACCES);
  } else if (fuse_reply_open(request, info) == 0) {
    std::move(undo).Cancel();
    cache_.push_next(node, opened);
  }
}

void TreeHandlers::read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                        fuse_file_info* info) {
  FuseReadReply reply(request, size);
  const bool is_direct = (info->flags & O_DIRECT) != 0;
  if (!cache_.read(caller_of(request), node, info->fh, offset, size, is_direct, reply)) {
    fuse_reply_err(request, ESTALE);
  }
}

void TreeHandlers::lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence,
                         fuse_file_info* /*info*/) {
  const std::optional<uint64_t> found = cache_.file_of(node)->seek(offset, whence);
  found ? fuse_reply_lseek(request, static_cast<off_t>(*found)) : fuse_reply_err(request, ENXIO);
}

void TreeHandlers::release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  cache_.release(node, info->fh);
  fuse_reply_err(request, 0);
}

}  // namespace sievefs
