#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "sievefs/base/mutex.h"

namespace sievefs {

// Whether `thread` has a pending, unblocked signal that terminates it or requests its termination.
// Returns nothing if /proc does not show the thread.
std::optional<bool> has_termination_signal(pid_t thread);

// The requests whose callers have had a signal. A caller waits beyond even SIGKILL for a request
// that we have taken, and our worker may be stuck in the source. So the caller is let go, and the
// worker's answer is lost when it comes. Safe to share between threads.
class Interrupts {
 public:
  explicit Interrupts(int fuse_fd) : fuse_fd_(fuse_fd) {}

  void add(uint64_t unique, pid_t caller);
  void remove(uint64_t unique);
  bool empty() const { return is_empty_; }

  // Answers EINTR to those who have waited a while, and whose signal asks them to end. Programs do
  // not expect others, such as SIGCHLD, to fail a call on a file.
  void release_callers();

 private:
  struct Waiting {
    pid_t caller = 0;
    SteadyClock::time_point since;
    SteadyClock::time_point next_look;
  };

  const int fuse_fd_;
  std::atomic<bool> is_empty_ = true;
  Mutex mutex_;
  absl::flat_hash_map<uint64_t, Waiting> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
