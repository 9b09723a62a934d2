#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <memory>

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/fuse.h"
#include "sievefs/view/file_locks.h"

namespace sievefs {

// Answers for flock and fcntl locks. Calls either reply or throw Error.
class LockHandlers {
 public:
  explicit LockHandlers(KernelCache& cache) : cache_(cache) {}

  void flock(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, int operation);
  void setlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, struct flock* range,
             int may_wait);
  void getlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, struct flock* range);

  // For each RELEASE. It does not reply.
  void release(fuse_ino_t node, const fuse_file_info* info);

 private:
  // A file of `.splits` has none in the source, so its locks are taken on an empty one.
  struct StandIn {
    std::shared_ptr<const SourceFile> file;
    absl::flat_hash_set<HandleId> handles;
  };

  std::shared_ptr<const SourceFile> file_of(fuse_ino_t node, HandleId handle);
  void take(fuse_req_t request, fuse_ino_t node, HandleId handle, bool may_wait, bool is_unlock,
            absl::FunctionRef<bool()> try_lock);

  KernelCache& cache_;
  FileLocks locks_;
  Mutex mutex_;
  absl::flat_hash_map<fuse_ino_t, StandIn> stand_ins_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
