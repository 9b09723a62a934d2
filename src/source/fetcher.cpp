#include "sievefs/source/fetcher.h"

#include <algorithm>

#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

// About what a fetch costs a CPU. All beyond that is waiting, which more threads can share.
constexpr auto kWorkPerFetch = 50us;

// Stuck fetches get no threads in their place, or descriptors would have no bound. Those who need
// a result that nobody has begun on fetch it themselves.
constexpr auto kPatience = 24h * 365;

// Even on a source that is near, a fetch spends much of its time asleep.
unsigned least_width() { return std::min(4 * cpu_count(), Fetcher::kMostThreads); }

}  // namespace

// One call of for_each(). Its helpers may still be queued after that has returned.
struct Fetcher::Pass {
  Pass(size_t how_many, absl::FunctionRef<void(size_t)> work) : count(how_many), body(work) {}

  // False if there was nothing left to do.
  bool do_one() {
    MutexLock lock(mutex);
    if (next == count || failure) return false;
    const size_t index = next++;
    ++running;
    lock.unlock();
    std::exception_ptr thrown;
    try {
      body(index);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!failure) failure.swap(thrown);
    if (--running == 0) ended.notify_all();
    return true;
  }

  const size_t count;
  const absl::FunctionRef<void(size_t)> body;
  Mutex mutex;
  Condition ended;
  size_t next ABSL_GUARDED_BY(mutex) = 0;
  size_t running ABSL_GUARDED_BY(mutex) = 0;
  std::exception_ptr failure ABSL_GUARDED_BY(mutex);
};

Fetcher::Fetcher() : width_(least_width()), crew_(least_width(), kPatience) {}

Fetcher::Share Fetcher::reserve(uint64_t bytes, bool is_for_later) {
  const bool fits = (reserved_ += bytes) <= (is_for_later ? kBudget / 4 * 3 : kBudget);
  const Share share(this, [this, bytes](const void* /*unused*/) { reserved_ -= bytes; });
  return fits ? share : nullptr;
}

uint64_t Fetcher::fair_lead() const { return kBudget / 4 / std::max(readers_.load(), 2U); }

Fetcher::Share Fetcher::join() {
  ++readers_;
  return {this, [this](const void* /*unused*/) { --readers_; }};
}

void Fetcher::add(std::function<void()> task) {
  ++tasks_;
  crew_.add([this, task = std::move(task)] {
    task();
    --tasks_;
  });
}

// A helper goes to the back of the queue after each step, so that all readers take turns.
void Fetcher::help_with(const std::shared_ptr<Pass>& pass) {
  add([this, pass] {
    if (pass->do_one()) help_with(pass);
  });
}

void Fetcher::for_each(size_t count, absl::FunctionRef<void(size_t)> body) {
  const auto pass = std::make_shared<Pass>(count, body);
  for (size_t i = 1; i < std::min<size_t>(count, kMostThreads); ++i) help_with(pass);
  while (pass->do_one()) continue;
  const MutexLock lock(pass->mutex);
  while (pass->running > 0) pass->ended.wait(pass->mutex);
  pass->next = count;
  if (pass->failure) std::rethrow_exception(std::exchange(pass->failure, nullptr));
}

// A wide crew makes fetches queue, and so seem slower. The estimate therefore falls readily and
// rises slowly.
void Fetcher::note_fetch(SteadyClock::time_point began) {
  const SteadyClock::duration took = SteadyClock::now() - began;
  SteadyClock::duration usual = usual_fetch_;
  usual += (took - usual) / (usual == 0s ? 1 : took < usual ? 8 : 64);
  usual_fetch_ = usual;
  const auto width = static_cast<unsigned>(
      std::clamp<int64_t>(usual / kWorkPerFetch, least_width(), kMostThreads));
  if (width_.exchange(width) != width) crew_.set_width(width);
}

void Fetcher::watch(std::weak_ptr<Holder> holder) {
  const MutexLock lock(mutex_);
  holders_.push_back(std::move(holder));
}

// Closing a file can wait for the source, so the crew does it.
void Fetcher::tidy() {
  MutexLock lock(mutex_);
  std::erase_if(holders_, [](const std::weak_ptr<Holder>& holder) { return holder.expired(); });
  std::vector<std::weak_ptr<Holder>> holders = holders_;
  lock.unlock();
  if (holders.empty()) return;
  add([holders = std::move(holders)] {
    for (const std::weak_ptr<Holder>& one : holders) {
      if (const auto holder = one.lock()) {
        holder->drop_unused_since(SteadyClock::now() - kShelfLife);
      }
    }
  });
}

}  // namespace sievefs
