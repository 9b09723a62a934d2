#include "sievefs/cache/hold.h"

#include "sievefs/base/threads.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

// A hold covers a few instructions in the kernel. The first kind is common, and others wait for it
// if its thread never comes back.
constexpr auto kToldSizeHold = 20ms;
constexpr auto kReadHold = 250ms;
constexpr auto kLongestWaitForCpu = 2s;

}  // namespace

Hold Hold::begin(Kind kind, Caller caller, HandleId handle, uint64_t size) {
  Hold hold{kind, caller, handle, size, SteadyClock::now()};
  hold.until += hold.is_for_read_request() ? kReadHold : kToldSizeHold;
  return hold;
}

// On a loaded machine a thread can wait for a CPU for longer than its hold, so it must have run
// too.
bool Hold::has_expired(SteadyClock::time_point now) {
  if (now < until) return false;
  if (caller == kAnonymous || now > until + kLongestWaitForCpu ||
      !thread_status(caller, "State").value_or("").starts_with('R')) {
    return true;
  }
  const std::optional<uint64_t> has_run = thread_run_time(caller);
  if (!run_time) run_time = has_run;
  return !has_run || has_run != run_time;
}

}  // namespace sievefs
