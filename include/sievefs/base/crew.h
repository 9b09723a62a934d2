#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "sievefs/base/mutex.h"

namespace sievefs {

// Threads for tasks that are usually quick, but may each wait for ever. A few run at a time, in
// order. If none of those has ended for a while, one more may start, so that stuck tasks never
// hold up the others for long. Safe to share between threads.
class Crew {
 public:
  // Requests must get a CPU at once, so all tasks give way to them, and bulk ones to anything.
  enum class Work { kUrgent, kBulk };

  // Starts no thread until there is a task.
  Crew(unsigned width, SteadyClock::duration patience, Work work = Work::kUrgent)
      : patience_(patience), work_(work), width_(width) {}

  // Waits for the tasks that have begun, and drops the others.
  ~Crew();

  // The task must not throw.
  void add(std::function<void()> task) ABSL_LOCKS_EXCLUDED(mutex_);

  void set_width(unsigned width) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool has_room() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void call_worker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void start_thread(void (Crew::*body)()) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void work();
  void supervise();

  const SteadyClock::duration patience_;
  const Work work_;

  Mutex mutex_;
  Condition has_work_;
  Condition has_queue_;
  unsigned width_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::function<void()>> queue_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
  size_t workers_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t stuck_ ABSL_GUARDED_BY(mutex_) = 0;  // Running tasks that no longer count as such.
  uint64_t begun_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_supervised_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace sievefs
