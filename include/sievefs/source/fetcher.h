#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "sievefs/base/crew.h"
#include "sievefs/base/errand.h"

namespace sievefs {

// The threads and the memory with which a remote source is read ahead of need: one budget for all
// of a mount's readers. It starts no thread until it is used. Safe to share between threads.
class Fetcher {
 public:
  static constexpr uint64_t kBudget = 256 << 20;
  static constexpr unsigned kMostThreads = 128;  // Each holds one descriptor.

  // What is fetched and then left unused for so long is dropped.
  static constexpr std::chrono::seconds kShelfLife{5};

  // Part of the budget, which goes back when the last copy ends.
  using Share = std::shared_ptr<const void>;

  // Has fetched things that may never be asked for.
  class Holder {
   public:
    virtual ~Holder() = default;
    virtual void drop_unused_since(SteadyClock::time_point time) = 0;
  };

  Fetcher();

  // Null if there is no room. Bytes that are for later leave a quarter to those that are for now.
  Share reserve(uint64_t bytes, bool is_for_later = false);

  // How many bytes one reader may have on order, for as long as it holds what join() gives.
  uint64_t fair_lead() const;
  Share join();

  // Has the errand done soon, unless nobody holds it by then.
  template <typename Pointer>
  void order(const std::shared_ptr<Errand<Pointer>>& errand) {
    add([wanted = std::weak_ptr(errand)] {
      if (const auto held = wanted.lock()) held->result();
    });
  }

  // Calls body(i) for each i below `count`, many at once. Rethrows the first failure.
  void for_each(size_t count, absl::FunctionRef<void(size_t)> body);

  // One fetch has taken from then until now. The longer they take, the more run at once.
  void note_fetch(SteadyClock::time_point began);

  void watch(std::weak_ptr<Holder> holder);

  // To be called about once a second. It never waits for the source.
  void tidy();

  bool is_busy() const { return tasks_ > 0; }

 private:
  struct Pass;

  void add(std::function<void()> task);
  void help_with(const std::shared_ptr<Pass>& pass);

  std::atomic<uint64_t> reserved_ = 0;
  std::atomic<unsigned> readers_ = 0;
  std::atomic<size_t> tasks_ = 0;
  std::atomic<SteadyClock::duration> usual_fetch_{};
  std::atomic<unsigned> width_;

  Mutex mutex_;
  std::vector<std::weak_ptr<Holder>> holders_ ABSL_GUARDED_BY(mutex_);

  Crew crew_;  // Last, so that its threads end first.
};

}  // namespace sievefs
