#pragma once

#include <exception>
#include <functional>
#include <utility>

#include "sievefs/base/mutex.h"

namespace sievefs {

// Work that is ordered ahead of need. Whoever comes to it first does it: a crew, or the one who
// needs the result. Safe to share between threads.
template <typename Pointer>
class Errand {
 public:
  explicit Errand(std::function<Pointer()> work) : work_(std::move(work)) {}

  // Null if it has failed. Whoever needs the result then does the work in the usual way, and meets
  // the error only if it concerns them.
  Pointer result() {
    const MutexLock lock(mutex_);
    try {
      if (work_) result_ = std::exchange(work_, nullptr)();
    } catch (const std::exception&) {
      result_ = nullptr;
    }
    return result_;
  }

 private:
  // Held during the work, and so taken only by those who need its result.
  Mutex mutex_;
  std::function<Pointer()> work_ ABSL_GUARDED_BY(mutex_);
  Pointer result_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
