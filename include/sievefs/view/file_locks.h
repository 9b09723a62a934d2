#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>

#include "sievefs/base/mutex.h"
#include "sievefs/source/source_file.h"

namespace sievefs {

// Takes on the source the locks that are asked for in the view. Each owner gets the file opened
// anew, so that owners conflict with each other and with the source's own users, and its locks go
// when that is closed. Safe to share between threads. Calls throw Error.
class FileLocks {
 public:
  struct Owner {
    uint64_t node = 0;
    uint64_t id = 0;      // The kernel's number for a process or an open file.
    uint64_t handle = 0;  // The open file through which it asks.
  };

  // Neither waits: false if someone else has a conflicting lock.
  bool try_lock_whole(const Owner& owner, const SourceFile& file, int flock_operation);
  bool try_lock_range(const Owner& owner, const SourceFile& file, const struct flock& range);

  struct flock find_conflict(const Owner& owner, const SourceFile& file, const struct flock& range);

  // Ends the locks of those who last asked through this open file.
  void release(uint64_t node, uint64_t handle);

 private:
  struct Held {
    std::shared_ptr<const SourceFile> file;
    uint64_t handle = 0;
  };
  using Owners = absl::flat_hash_map<uint64_t, Held>;

  std::shared_ptr<const SourceFile> file_of(const Owner& owner, const SourceFile& file);

  std::atomic<bool> is_empty_ = true;
  Mutex mutex_;
  absl::flat_hash_map<uint64_t, Owners> nodes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
