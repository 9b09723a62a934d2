#include "sievefs/mount/interrupts.h"

#include <csignal>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/mount/guardian.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

// The kernel tells us only of a caller's first signal, so we keep looking for a later one.
constexpr auto kLookEvery = 100ms;
constexpr auto kPatienceWithStrangers = 2s;

constexpr uint64_t make_signal_mask(std::initializer_list<int> signals) {
  uint64_t mask = 0;
  for (const int number : signals) mask |= uint64_t{1} << (number - 1);
  return mask;
}

// These signals request termination even if the caller has a handler for them.
constexpr uint64_t kTerminationRequests =
    make_signal_mask({SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGTERM, SIGXCPU});

// The default action of every other signal terminates the process.
constexpr uint64_t kNonFatalByDefault =
    make_signal_mask({SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH});

}  // namespace

std::optional<bool> has_termination_signal(pid_t thread) {
  std::ifstream status("/proc/" + std::to_string(thread) + "/status");
  uint64_t pending = 0;
  uint64_t masked = 0;
  for (std::string line; std::getline(status, line);) {
    const auto parse_mask = [&] { return std::strtoull(&line[line.find(':') + 1], nullptr, 16); };
    if (line.starts_with("SigPnd:") || line.starts_with("ShdPnd:")) pending |= parse_mask();
    if (line.starts_with("SigBlk:") || line.starts_with("SigIgn:")) masked |= parse_mask();
    if (line.starts_with("SigCgt:")) {  // The last of these fields.
      const uint64_t fatal = ~(parse_mask() | kNonFatalByDefault);
      return (pending & ~masked & (kTerminationRequests | fatal)) != 0;
    }
  }
  return std::nullopt;
}

void Interrupts::add(uint64_t unique, pid_t caller) {
  const SteadyClock::time_point now = SteadyClock::now();
  const MutexLock lock(mutex_);
  waiting_.try_emplace(unique, Waiting{caller, now, now + kLookEvery});
  is_empty_ = false;
}

void Interrupts::remove(uint64_t unique) {
  if (is_empty_) return;
  const MutexLock lock(mutex_);
  waiting_.erase(unique);
  is_empty_ = waiting_.empty();
}

void Interrupts::release_callers() {
  const SteadyClock::time_point now = SteadyClock::now();
  std::vector<std::pair<uint64_t, Waiting>> due;
  MutexLock lock(mutex_);
  for (auto& [unique, waiting] : waiting_) {
    if (waiting.next_look > now) continue;
    waiting.next_look = now + kLookEvery;
    due.emplace_back(unique, waiting);
  }
  lock.unlock();
  for (const auto& [unique, waiting] : due) {
    if (has_termination_signal(waiting.caller)
            .value_or(now - waiting.since > kPatienceWithStrangers)) {
      fail_request(fuse_fd_, unique, EINTR);
      remove(unique);
    }
  }
}

}  // namespace sievefs
