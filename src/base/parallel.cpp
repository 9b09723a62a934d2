#include "sievefs/base/parallel.h"

#include <absl/cleanup/cleanup.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace sievefs {

unsigned cpu_count() {
  static const unsigned count = [] {
    cpu_set_t allowed;
    if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
      return std::thread::hardware_concurrency();
    }
    return static_cast<unsigned>(CPU_COUNT(&allowed));
  }();
  return count;
}

void run_on_threads(unsigned threads, absl::FunctionRef<void()> work) {
  std::once_flag failed;
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      work();
    } catch (...) {
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> others;
    for (unsigned i = 1; i < threads; ++i) others.emplace_back(guarded);
    guarded();
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(size_t count, size_t grain, absl::FunctionRef<void(size_t, size_t)> body,
                  unsigned threads) {
  const size_t runs = (count + grain - 1) / grain;
  std::atomic<size_t> next = 0;
  run_on_threads(std::min<size_t>(runs, threads), [&] {
    // After a failure the other threads start nothing new.
    const absl::Cleanup stop_all = [&] { next = runs; };
    for (size_t run = next++; run < runs; run = next++) {
      body(run * grain, std::min(count, (run + 1) * grain));
    }
  });
}

}  // namespace sievefs
