#include "sievefs/base/threads.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

namespace sievefs {
namespace {

rusage usage_of_this_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

}  // namespace

std::optional<std::string> thread_status(pid_t thread, std::string_view field) {
  const std::string start = std::string(field) + ":\t";
  std::ifstream status("/proc/" + std::to_string(thread) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return std::nullopt;
}

std::optional<uint64_t> thread_run_time(pid_t thread) {
  uint64_t nanos = 0;
  std::ifstream("/proc/" + std::to_string(thread) + "/schedstat") >> nanos;
  return nanos == 0 ? std::nullopt : std::optional(nanos);
}

uint64_t count_sleeps() { return usage_of_this_thread().ru_nvcsw; }

uint64_t count_blocks_read() { return usage_of_this_thread().ru_inblock; }

void pause_briefly() {
#if defined(__x86_64__)
  for (int i = 0; i < 3; ++i) __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void give_way_to_wakers() {
  // The kernel's struct sched_attr, which most C libraries lack.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t turn_nanos, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  // The thread with the shorter turns goes first, and the usual turn is 3 ms at most.
  attributes.turn_nanos = 4'000'000;
  if (attributes.policy == SCHED_OTHER) ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void wait_its_turn() {
  const sched_param none{};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::sched_setscheduler(0, SCHED_BATCH, &none);
}

}  // namespace sievefs
