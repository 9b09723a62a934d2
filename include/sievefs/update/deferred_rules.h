#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <string>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/index/recheck.h"

namespace sievefs {

// Schedules the scans that apply deferred changes of rule files and markers; see OwnRules. Safe to
// share between threads.
class DeferredRules {
 public:
  // Restarts the quiet period of the directory of `events`, which name one of its rule files.
  void record_events(const Recheck& events);

  // Schedules a scan of the directory of `recheck` for `due`, unless one is scheduled for later.
  void schedule(const Recheck& recheck, SteadyClock::time_point due);

  // Returns time_point::max() if nothing is scheduled. Takes no lock.
  SteadyClock::time_point get_next_due() const { return next_due_; }

  std::vector<Recheck> take_due();

  // Ends the quiet period of each directory that has had no event after `time`.
  std::vector<Recheck> take_unchanged_since(SteadyClock::time_point time);

 private:
  struct Entry {
    SteadyClock::time_point due;
    SteadyClock::time_point event_at;
    Write write = Write::kNone;
  };

  std::atomic<SteadyClock::time_point> next_due_{SteadyClock::time_point::max()};
  Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);  // By directory path.
};

}  // namespace sievefs
