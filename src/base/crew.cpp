#include "sievefs/base/crew.h"

#include <csignal>
#include <system_error>
#include <utility>

#include "sievefs/base/threads.h"

namespace sievefs {
namespace {

constexpr size_t kMostStuck = 1024;

}  // namespace

Crew::~Crew() {
  MutexLock lock(mutex_);
  is_ending_ = true;
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  has_work_.notify_all();
  has_queue_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

void Crew::add(std::function<void()> task) {
  const MutexLock lock(mutex_);
  if (is_ending_) return;
  queue_.push_back(std::move(task));
  if (threads_.empty()) start_thread(&Crew::supervise);
  call_worker();
  if (!is_supervised_) has_queue_.notify_one();
}

void Crew::set_width(unsigned width) {
  const MutexLock lock(mutex_);
  width_ = width;
  if (!is_ending_) call_worker();
}

bool Crew::has_room() const { return !queue_.empty() && running_ < width_ + stuck_; }

void Crew::call_worker() {
  if (!has_room()) return;
  if (workers_ > running_) return has_work_.notify_one();
  const size_t before = threads_.size();
  start_thread(&Crew::work);
  workers_ += threads_.size() - before;
}

void Crew::start_thread(void (Crew::*body)()) try {
  threads_.emplace_back([this, body] {
    // A crew can start before the main thread has taken over the signals.
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    (this->*body)();
  });
} catch (const std::system_error&) {
  // The system has no thread to spare. The supervisor, or the next task, asks again.
}

void Crew::work() {
  give_way_to_wakers();
  if (work_ == Work::kBulk) wait_its_turn();
  MutexLock lock(mutex_);
  while (!is_ending_) {
    if (!has_room()) {
      has_work_.wait(mutex_);
      continue;
    }
    std::function<void()> task = std::move(queue_.front());
    queue_.pop_front();
    ++running_;
    ++begun_;
    call_worker();
    lock.unlock();
    const auto began = SteadyClock::now();
    std::exchange(task, nullptr)();
    const bool was_slow = SteadyClock::now() - began >= patience_;
    lock.lock();
    --running_;
    if (was_slow && stuck_ > 0) --stuck_;
  }
}

void Crew::supervise() {
  const MutexLock lock(mutex_);
  while (!is_ending_) {
    is_supervised_ = !queue_.empty();
    if (!is_supervised_) {
      has_queue_.wait(mutex_);
      continue;
    }
    const uint64_t before = begun_;
    has_queue_.wait_for(mutex_, patience_);
    if (is_ending_ || begun_ != before) continue;
    stuck_ = std::min(running_, kMostStuck);
    call_worker();
  }
}

}  // namespace sievefs
