#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include <optional>

#include "sievefs/base/mutex.h"
#include "sievefs/mount/fuse.h"

namespace sievefs {

// Owns what belongs to each open file, which the kernel knows by a number. Safe to share between
// threads.
template <typename Handle>
class Handles {
 public:
  // Gives the handle back if the opener has gone, since no RELEASE will follow.
  // NOLINTNEXTLINE(*-unnecessary-value-param): it is moved.
  std::optional<Handle> reply_open(fuse_req_t request, fuse_file_info* info, Handle handle) {
    {
      const MutexLock lock(mutex_);
      info->fh = ++latest_;
      open_.emplace(info->fh, std::move(handle));
    }
    return fuse_reply_open(request, info) == 0 ? std::nullopt : take(info);
  }

  // A copy, since a RELEASE may follow hard on the reply. Empty if the kernel sent no OPEN.
  Handle find(const fuse_file_info* info) const {
    const MutexLock lock(mutex_);
    const auto found = open_.find(info->fh);
    return found == open_.end() ? Handle() : found->second;
  }

  std::optional<Handle> take(const fuse_file_info* info) {
    const MutexLock lock(mutex_);
    auto taken = open_.extract(info->fh);
    return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
  }

 private:
  mutable Mutex mutex_;
  uint64_t latest_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<uint64_t, Handle> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
