#include "sievefs/mount/lock_handlers.h"

#include <sys/file.h>
#include <sys/mman.h>

#include <thread>

#include "sievefs/mount/request_loop.h"
#include "sievefs/mount/splits_handlers.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

FileLocks::Owner owner_of(fuse_ino_t node, const fuse_file_info* info) {
  return {node, info->lock_owner, info->fh};
}

}  // namespace

std::shared_ptr<const SourceFile> LockHandlers::file_of(fuse_ino_t node, HandleId handle) {
  if (!SplitsHandlers::owns(node)) return cache_.file_of(node);
  const MutexLock lock(mutex_);
  StandIn& stand_in = stand_ins_[node];
  stand_in.handles.insert(handle);
  if (!stand_in.file) {
    UniqueFd fd(::memfd_create("lock", MFD_CLOEXEC));
    if (!fd) throw_errno("lock", "a file of the splits");
    stand_in.file = std::make_shared<const SourceFile>(Environment::real(), std::move(fd), "");
  }
  return stand_in.file;
}

// Waits by trying again, since a wait in the source could not be called off.
void LockHandlers::take(fuse_req_t request, fuse_ino_t node, HandleId handle, bool may_wait,
                        bool is_unlock, absl::FunctionRef<bool()> try_lock) {
  for (auto pause = 1ms; !try_lock(); pause = std::min(pause * 2, 16ms)) {
    if (may_wait) std::this_thread::sleep_for(pause);
    if (!may_wait || RequestLoop::is_interrupted()) {
      fuse_reply_err(request, may_wait ? EINTR : EAGAIN);
      return;
    }
  }
  if (!is_unlock && !SplitsHandlers::owns(node)) cache_.refresh(caller_of(request), node, handle);
  fuse_reply_err(request, 0);
}

void LockHandlers::flock(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, int operation) {
  const auto file = file_of(node, info->fh);
  take(request, node, info->fh, (operation & LOCK_NB) == 0, (operation & LOCK_UN) != 0,
       [&] { return locks_.try_lock_whole(owner_of(node, info), *file, operation); });
}

void LockHandlers::setlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info,
                         struct flock* range, int may_wait) {
  const auto file = file_of(node, info->fh);
  take(request, node, info->fh, may_wait != 0, range->l_type == F_UNLCK,
       [&] { return locks_.try_lock_range(owner_of(node, info), *file, *range); });
}

void LockHandlers::getlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info,
                         struct flock* range) {
  const struct flock conflict =
      locks_.find_conflict(owner_of(node, info), *file_of(node, info->fh), *range);
  fuse_reply_lock(request, &conflict);
}

void LockHandlers::release(fuse_ino_t node, const fuse_file_info* info) {
  locks_.release(node, info->fh);
  if (!SplitsHandlers::owns(node)) return;
  const MutexLock lock(mutex_);
  const auto stand_in = stand_ins_.find(node);
  if (stand_in == stand_ins_.end()) return;
  stand_in->second.handles.erase(info->fh);
  if (stand_in->second.handles.empty()) stand_ins_.erase(stand_in);
}

}  // namespace sievefs
