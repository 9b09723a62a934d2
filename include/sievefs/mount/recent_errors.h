#pragma once

#include <deque>
#include <string>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/base/timestamp.h"

namespace sievefs {

// The latest errors that requests have met, for `status`: a caller gets only an errno, which names
// neither the file nor the cause. Safe to share between threads.
class RecentErrors {
 public:
  struct Entry {
    std::string message;
    Timestamp time;  // Of the latest.
    uint64_t count = 0;
  };

  // True unless it repeats one that is still kept.
  bool add(const std::string& message);

  // Oldest first.
  std::vector<Entry> entries();

 private:
  Mutex mutex_;
  std::deque<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
