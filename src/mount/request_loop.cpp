#include "sievefs/mount/request_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include <cstring>
#include <memory>
#include <thread>

#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

constexpr auto kSpinFor = 100us;  // A busy client is back sooner than a sleeper wakes.
constexpr auto kSlowRequest = 200us;
constexpr auto kStall = 2ms;
constexpr unsigned kSlowCredit = 4;
constexpr unsigned kStallCredit = 16;
constexpr unsigned kLongBacklog = 8;

}  // namespace

thread_local const RequestLoop::Worker* RequestLoop::this_worker_ = nullptr;

RequestLoop::RequestLoop(fuse_session* session, const Guardian& guardian,
                         std::function<bool()> cpu_is_needed)
    : session_(session),
      guardian_(guardian),
      cpu_is_needed_(std::move(cpu_is_needed)),
      fd_(fuse_session_fd(session)),
      ended_(::eventfd(0, EFD_CLOEXEC)),
      interrupts_(fd_) {}

void RequestLoop::start() {
  ::fcntl(fd_, F_SETFL, O_NONBLOCK);
  std::thread([this] { watch_for_stalls(); }).detach();
  call_helper();
}

bool RequestLoop::is_interrupted() { return this_worker_->interrupted == this_worker_->unique; }

RequestLoop::ReplyTarget RequestLoop::get_reply_target() {
  return {this_worker_->fuse_fd, this_worker_->unique};
}

void RequestLoop::fail_reads_of_terminating_callers() {
  for (Worker& worker : std::span(workers_).first(worker_count_)) {
    const uint64_t unique = worker.unique;
    if (std::exchange(worker.previously_checked, unique) == unique && unique != 0 &&
        worker.latest_read == unique && has_termination_signal(worker.caller).value_or(false)) {
      fail_request(fd_, unique, EINTR);
    }
  }
}

void RequestLoop::work(size_t number) {
  Worker& worker = workers_[number];
  worker.fuse_fd = fd_;
  this_worker_ = &worker;
  fuse_in_header& header = guardian_.header(number);
  // Left untouched, so that it takes no memory beyond what requests fill.
  const auto request = std::make_unique_for_overwrite<std::array<char, kRequestRoom>>();
  while (true) {
    if (has_listener_.exchange(true)) {
      rest();
      continue;
    }
    fuse_buf received{};
    received.mem = request->data();
    received.size = listen(header, *request);
    if (received.size == 0) break;
    // Before the next request is read, which could be this one's interrupt.
    worker.caller.store(static_cast<pid_t>(header.pid), std::memory_order_relaxed);
    if (header.opcode == FUSE_READ) {
      worker.latest_read.store(header.unique, std::memory_order_relaxed);
    }
    worker.unique.store(header.unique, std::memory_order_release);
    has_listener_ = false;
    ++received_;
    if (header.opcode == FUSE_INTERRUPT) {
      note_interrupt(reinterpret_cast<fuse_interrupt_in&>((*request)[sizeof header]).unique);
    }
    if (watchdog_asleep_ && watchdog_asleep_.exchange(false)) watchdog_asleep_.notify_one();
    if (needs_help()) call_helper();
    const SteadyClock::time_point began = SteadyClock::now();
    if (header.opcode != FUSE_INTERRUPT) fuse_session_process_buf(session_, &received);
    if (SteadyClock::now() - began > kSlowRequest) slow_credit_ = kSlowCredit;
    interrupts_.remove(worker.unique.exchange(0));
  }
  ::eventfd_write(ended_.get(), 1);
}

// Returns the request's size; 0 once the view is unmounted.
size_t RequestLoop::listen(fuse_in_header& header, std::span<char> request) {
  const std::array<iovec, 2> parts{
      {{&header, sizeof header}, {&request[sizeof header], request.size() - sizeof header}}};
  const SteadyClock::time_point spin_until = SteadyClock::now() + kSpinFor;
  ++backlog_;
  while (true) {
    const ssize_t size = ::readv(fd_, parts.data(), parts.size());
    const bool is_soon = SteadyClock::now() < spin_until;
    if (size >= 0) {
      if (backlog_ == 0) spinning_pays_ = is_soon && cpu_count() > 1;
      // These come in floods, and nobody waits for them.
      if (header.opcode == FUSE_FORGET || header.opcode == FUSE_BATCH_FORGET) {
        spinning_pays_ = false;
      }
      std::memcpy(request.data(), &header, sizeof header);
      return size;
    }
    if (errno != EAGAIN && errno != EINTR && errno != ENOENT) return 0;
    backlog_ = 0;
    if (is_soon && spinning_pays_ && !cpu_is_needed_()) continue;
    pollfd wait{fd_, POLLIN, 0};
    ::poll(&wait, 1, -1);
  }
}

void RequestLoop::note_interrupt(uint64_t unique) {
  for (Worker& worker : std::span(workers_).first(worker_count_)) {
    if (worker.unique != unique) continue;
    worker.interrupted = unique;
    interrupts_.add(unique, worker.caller);
    if (worker.unique != unique) interrupts_.remove(unique);  // It has just been answered.
  }
}

bool RequestLoop::needs_help() {
  if (const unsigned credit = slow_credit_; credit > 0) {
    slow_credit_ = credit - 1;
    return true;
  }
  // The clients need CPUs too.
  return backlog_ >= kLongBacklog && awake_ < cpu_count() / 2;
}

void RequestLoop::call_helper() {
  const MutexLock lock(mutex_);
  if (is_called_) return;
  if (resting_ > 0) {
    is_called_ = true;
    called_.notify_one();
  } else if (const size_t number = worker_count_; number < workers_.size()) {
    try {
      ++worker_count_;
      std::thread([this, number] { work(number); }).detach();
      ++awake_;
    } catch (const std::system_error&) {
      --worker_count_;  // The watchdog will ask again.
    }
  }
}

void RequestLoop::rest() {
  const MutexLock lock(mutex_);
  --awake_;
  ++resting_;
  while (!is_called_) called_.wait(mutex_);
  is_called_ = false;
  --resting_;
  ++awake_;
}

// A request that blocks without warning must not hold up the others.
void RequestLoop::watch_for_stalls() {
  while (true) {
    const uint64_t before = received_;
    std::this_thread::sleep_for(kStall);
    if (!interrupts_.empty()) interrupts_.release_callers();
    if (received_ != before) continue;
    if (!has_listener_) {
      slow_credit_ = kStallCredit;  // More may be about to block in the same place.
      call_helper();
      continue;
    }
    watchdog_asleep_ = true;
    if (received_ == before && interrupts_.empty()) watchdog_asleep_.wait(true);
  }
}

}  // namespace sievefs
