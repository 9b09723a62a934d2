#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/base/unique_fd.h"

namespace sievefs {

// A bounded pool of empty pipes for splice. The kernel charges the capacity of each pipe to its
// user, and above fs.pipe-user-pages-soft it limits all of that user's new pipes to two pages. Safe
// to share between threads.
class PipePool {
 public:
  struct Pipe {
    UniqueFd read_end;
    UniqueFd write_end;
    size_t capacity_bytes = 0;
  };

  // Returns a pipe of at least `capacity_bytes`. Returns nothing if kMaxPipes are in use or the
  // kernel refuses that capacity.
  std::optional<Pipe> acquire_pipe(size_t capacity_bytes);

  // Takes back a pipe from acquire_pipe(). It is closed unless `is_empty` is true.
  void release_pipe(Pipe pipe, bool is_empty);

 private:
  static constexpr size_t kMaxPipes = 16;
  static constexpr size_t kMaxIdlePipes = 4;

  Mutex mutex_;
  std::vector<Pipe> idle_pipes_ ABSL_GUARDED_BY(mutex_);
  size_t acquired_count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sievefs
