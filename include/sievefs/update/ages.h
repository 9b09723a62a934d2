#pragma once

#include <atomic>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/index/index.h"
#include "sievefs/index/recheck.h"

namespace sievefs {

// Finds the files whose verdict the passing of time may have changed, under an age in --newer or
// --older. Safe to share between threads.
class AgeLimits {
 public:
  // No verdict in the index is older than `judged_at`.
  AgeLimits(const Index& index, std::vector<Age> ages, Timestamp judged_at);

  // The index is about to be judged again by these.
  void set(std::vector<Age> ages, Timestamp now);

  bool empty() const { return is_empty_; }

  // How long until a file next reaches an age; negative if one has.
  std::chrono::nanoseconds time_to_next(Timestamp now) const;

  // The files that have reached one since the last call.
  std::vector<Recheck> take_due(Timestamp now);

  // Files have been put in the index with verdicts from this time or later.
  void note_verdicts(Timestamp judged_at);

 private:
  void schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Index& index_;
  std::atomic<bool> is_empty_ = true;
  std::atomic<int64_t> next_nanos_;

  Mutex mutex_;
  std::vector<Age> ages_ ABSL_GUARDED_BY(mutex_);
  Timestamp checked_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
