#include "sievefs/base/in_order.h"

#include <atomic>
#include <deque>
#include <map>
#include <string>

#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

constexpr size_t kMostHeld = 64 << 20;

// Unwinds a task whose output nobody will take.
class Abandoned : public std::exception {};

// One task has the turn. Its own thread hands its output over; if it has already ended, the thread
// that passed it the turn does.
class Turns {
 public:
  explicit Turns(TextSink sink) : sink_(sink) {}

  void emit(size_t task, std::string_view text) {
    MutexLock lock(mutex_);
    while (turn_ != task && held_ >= kMostHeld && !failure_) changed_.wait(mutex_);
    if (failure_) throw Abandoned();
    if (turn_ == task) {
      hand_over_held();
      return hand_over(text);
    }
    std::string copy = take_spare();
    held_ += text.size();
    lock.unlock();
    copy = text;
    lock.lock();
    outputs_[task].parts.push_back(std::move(copy));
  }

  // False once there is no use in starting another.
  bool end(size_t task, std::exception_ptr failure) {
    const MutexLock lock(mutex_);
    outputs_[task].has_ended = true;
    outputs_[task].failure = std::move(failure);
    for (bool is_mine = turn_ == task; is_mine && !failure_; is_mine = outputs_[turn_].has_ended) {
      hand_over_held();
      if (!failure_) failure_ = outputs_.extract(turn_++).mapped().failure;
      changed_.notify_all();
    }
    return !failure_;
  }

  void rethrow() {
    const MutexLock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Output {
    std::deque<std::string> parts;
    bool has_ended = false;
    std::exception_ptr failure;
  };

  // Fresh memory costs a page fault for every few lines.
  std::string take_spare() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (spares_.empty()) return {};
    std::string spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  void hand_over_held() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (auto& parts = outputs_[turn_].parts; !parts.empty(); parts.pop_front()) {
      hand_over(parts.front());
      held_ -= parts.front().size();
      spares_.push_back(std::move(parts.front()));
      changed_.notify_all();
    }
  }

  // Unlocks meanwhile.
  void hand_over(std::string_view text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (failure_) return;
    std::exception_ptr failure;
    mutex_.unlock();
    try {
      sink_(text);
    } catch (...) {
      failure = std::current_exception();
    }
    mutex_.lock();
    failure_ = failure;
    if (failure_) changed_.notify_all();
  }

  const TextSink sink_;
  Mutex mutex_;
  Condition changed_;
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<size_t, Output> outputs_ ABSL_GUARDED_BY(mutex_);
  size_t held_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::string> spares_ ABSL_GUARDED_BY(mutex_);
  std::exception_ptr failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void produce_in_order(size_t count, absl::FunctionRef<void(size_t, TextSink)> produce,
                      TextSink sink) {
  Turns turns(sink);
  std::atomic<size_t> next = 0;
  run_on_threads(std::min<size_t>(count, cpu_count()), [&] {
    for (size_t task = next++; task < count; task = next++) {
      std::exception_ptr failure;
      try {
        produce(task, [&](std::string_view text) { turns.emit(task, text); });
      } catch (...) {
        failure = std::current_exception();
      }
      if (!turns.end(task, failure)) return;
    }
  });
  turns.rethrow();
}

}  // namespace sievefs
