#pragma once

#include <memory>

#include "sievefs/base/mutex.h"
#include "sievefs/filter/path_filter.h"

namespace sievefs {

using FilterPtr = std::shared_ptr<const PathFilter>;

// The filter in force, which a reload swaps whole. Safe to share between threads.
class CurrentFilter {
 public:
  explicit CurrentFilter(FilterPtr filter) : filter_(std::move(filter)) {}

  FilterPtr get() const {
    const MutexLock lock(mutex_);
    return filter_;
  }
  void set(FilterPtr filter) {
    const MutexLock lock(mutex_);
    filter_.swap(filter);
  }

 private:
  mutable Mutex mutex_;
  FilterPtr filter_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
