#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <span>

#include "sievefs/base/mutex.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/mount/fuse.h"
#include "sievefs/mount/guardian.h"
#include "sievefs/mount/interrupts.h"

namespace sievefs {

// The threads that answer the kernel. Waking a thread costs more than most requests do, so one
// thread listens and answers, and others join only when requests are slow or piling up. Any of them
// can be stuck in the source for good, so none is ever joined: this must last until the process
// ends.
class RequestLoop {
 public:
  // While `cpu_is_needed` by other work, the listener sleeps between requests and does not poll.
  RequestLoop(fuse_session* session, const Guardian& guardian, std::function<bool()> cpu_is_needed);
  RequestLoop(const RequestLoop&) = delete;
  RequestLoop& operator=(const RequestLoop&) = delete;

  // Throws if there is no thread to be had.
  void start();

  // Becomes readable once the view is unmounted.
  int ended_fd() const { return ended_.get(); }

  // For a handler that waits: whether its caller has had a signal, or has been let go.
  static bool is_interrupted();

  // For a handler that replies without libfuse: the connection, and the id of its request.
  struct ReplyTarget {
    int fuse_fd = -1;
    uint64_t unique = 0;
  };
  static ReplyTarget get_reply_target();

  // Fails each READ that was already pending at the previous call and whose caller has a
  // termination signal. The kernel sends no INTERRUPT for read-ahead, and a caller that waits for
  // it is woken only by SIGKILL or its equivalents. Call this about once a second, always from the
  // same thread.
  void fail_reads_of_terminating_callers();

 private:
  // The request that a worker is answering.
  struct alignas(64) Worker {
    std::atomic<uint64_t> unique = 0;
    std::atomic<pid_t> caller = 0;
    std::atomic<uint64_t> interrupted = 0;  // Equals `unique` once its caller has had a signal.
    std::atomic<uint64_t> latest_read = 0;  // Equals `unique` if the request is a READ.
    uint64_t previously_checked = 0;        // Only for fail_reads_of_terminating_callers().
    int fuse_fd = -1;
  };

  void work(size_t number);
  size_t listen(fuse_in_header& header, std::span<char> request);
  void note_interrupt(uint64_t unique);
  bool needs_help();
  void call_helper();
  void rest();
  void watch_for_stalls();

  static thread_local const Worker* this_worker_;

  std::array<Worker, Guardian::kMostRequests> workers_;
  fuse_session* const session_;
  const Guardian& guardian_;
  const std::function<bool()> cpu_is_needed_;
  const int fd_;
  const UniqueFd ended_;
  Interrupts interrupts_;
  std::atomic<size_t> worker_count_ = 0;
  std::atomic<uint64_t> received_ = 0;
  std::atomic<unsigned> backlog_ = 0;      // Requests in a row that were already waiting.
  std::atomic<unsigned> slow_credit_ = 0;  // Requests still to be treated as slow.
  std::atomic<unsigned> awake_ = 0;
  std::atomic<bool> has_listener_ = false;
  bool spinning_pays_ = false;  // The listener's own.
  std::atomic<bool> watchdog_asleep_ = false;

  Mutex mutex_;
  Condition called_;
  unsigned resting_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_called_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace sievefs
