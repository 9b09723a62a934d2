#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <exception>
#include <iterator>
#include <vector>

#include "sievefs/base/mutex.h"

namespace sievefs {

// The CPUs that this process may run on.
unsigned cpu_count();

// Runs `work` on `threads` threads, the caller's among them. Rethrows the first failure.
void run_on_threads(unsigned threads, absl::FunctionRef<void()> work);

// Calls body(begin, end) for runs of at most `grain` items that cover [0, count). A single run
// costs no thread.
void parallel_for(size_t count, size_t grain, absl::FunctionRef<void(size_t, size_t)> body,
                  unsigned threads = cpu_count());

// Calls visit(task), which returns further tasks, until none is left. Threads start only once
// there are two tasks to choose from.
template <typename Task, typename Visit>
void parallel_walk(std::vector<Task> tasks, unsigned threads, const Visit& visit) {
  while (tasks.size() == 1) tasks = visit(tasks.front());
  if (tasks.empty()) return;

  Mutex mutex;
  Condition changed;
  unsigned busy = 0;
  run_on_threads(threads, [&] {
    std::exception_ptr failure;
    MutexLock lock(mutex);
    while (!failure) {
      while (tasks.empty() && busy > 0) changed.wait(mutex);
      if (tasks.empty()) return;
      const Task task = std::move(tasks.back());
      tasks.pop_back();
      ++busy;
      lock.unlock();
      std::vector<Task> more;
      try {
        more = visit(task);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --busy;
      std::move(more.rbegin(), more.rend(), std::back_inserter(tasks));
      changed.notify_all();
    }
    std::rethrow_exception(failure);
  });
}

}  // namespace sievefs
