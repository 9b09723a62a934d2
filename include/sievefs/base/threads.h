#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sievefs {

// The first two tell what /proc says of any thread, and give nothing if the thread cannot be seen.

// One field of its status file, such as "State", which starts with R while the thread wants a CPU
// and with D while it waits for a lock in the kernel.
std::optional<std::string> thread_status(pid_t thread, std::string_view field);

// How many nanoseconds it has run.
std::optional<uint64_t> thread_run_time(pid_t thread);

// How often the calling thread has gone to sleep. A call that leaves this as it was has waited for
// no server.
uint64_t count_sleeps();

// How many blocks it has had a disk read, those that it has only asked for in advance included.
uint64_t count_blocks_read();

// For a loop that polls: some tens of nanoseconds, with no system call.
void pause_briefly();

// Two hints to the scheduler about the calling thread. Neither changes its share of the CPUs.

// Others that wake may take its CPU at once. Linux heeds this since 6.12.
void give_way_to_wakers();

// When it wakes, it takes nobody's CPU.
void wait_its_turn();

}  // namespace sievefs
