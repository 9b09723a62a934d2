#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/base/crew.h"
#include "sievefs/index/scanner.h"
#include "sievefs/update/ages.h"
#include "sievefs/update/backlog.h"
#include "sievefs/update/deferred_rules.h"
#include "sievefs/update/hard_link_throttle.h"

namespace sievefs {

// A look that shows no progress for this long is stuck. Only those who need its very directory
// wait for it any longer.
inline constexpr std::chrono::seconds kStuckAfter{1};

// Runs rechecks on threads of its own, with all that they lead to, and says which are outstanding.
// Its lock is never held while the source is read. Safe to share between threads.
class JobRunner {
 public:
  // Each lane has its own threads, so that quick work never waits behind bulk work.
  enum Lane : uint8_t {
    kNames,     // Entries that are known to have changed.
    kListings,  // Directories that are.
    kRoutine,   // Rescans, which no request waits for.
    kLaneCount
  };

  JobRunner(Scanner& scanner, const Index& index, AgeLimits& ages, const Source& source,
            unsigned threads);

  void add(Recheck recheck);
  void add_routine(Recheck recheck);

  DeferredRules& deferred_rules() { return deferred_rules_; }

  // When add_deferred() next has work, or time_point::max(). Takes no lock.
  SteadyClock::time_point get_next_deferred_due() const {
    return std::min(deferred_rules_.get_next_due(), link_throttle_.get_next_due());
  }

  // Adds the deferred scans that are due.
  void add_deferred();

  // Adds the scans of hard links that are deferred until `time` or earlier.
  void add_deferred_link_scans(SteadyClock::time_point time);

  // On the caller's thread. What it leads to is added.
  std::optional<Error> run_now(const Recheck& recheck);

  // No known change is outstanding. Takes no lock.
  bool is_idle() const { return urgent_directories_ == 0; }

  // What to look at, if an outstanding job may change this entry or its directory's attributes.
  std::optional<Recheck> find_doubt(std::string_view directory, std::string_view name);

  struct Wait {
    std::string path;
    bool includes_routine = false;
    bool outwaits_own = false;     // Waits even for a stuck job in that very directory.
    bool outwaits_others = false;  // And for those elsewhere.
  };

  // Waits for the jobs added so far that can change what is at or below the path, or until
  // `has_enough`. Returns the directories whose stuck jobs it passed over.
  std::vector<std::pair<std::string, Lane>> wait(const Wait& wanted,
                                                 absl::FunctionRef<bool()> has_enough);

  // Whether a known change in this directory waits on a look that is stuck.
  bool is_stuck_at(std::string_view path);

  // The directories whose look has shown no progress for so long.
  std::vector<std::string> find_silent(SteadyClock::duration longer_than);

 private:
  class Listener;
  struct LinkRound {
    Ticket began = 0;
    Write write = Write::kNone;
  };

  void add_to(Lane lane, Recheck recheck, Ticket cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void run_next(Lane lane);
  Backlog::Entry* find_blocker(const Wait& wanted, Ticket ticket,
                               std::vector<std::pair<std::string, Lane>>& passed_over)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Scanner& scanner_;
  const Index& index_;
  AgeLimits& ages_;
  const Source& source_;
  std::atomic<size_t> urgent_directories_ = 0;
  std::atomic<Ticket> latest_ticket_ = 0;
  DeferredRules deferred_rules_;
  HardLinkThrottle link_throttle_;

  Mutex mutex_;
  Condition job_ended_;
  std::array<Backlog, kLaneCount> backlogs_ ABSL_GUARDED_BY(mutex_);

  // When the other names of a file were last queued, for as long as there is work.
  absl::flat_hash_map<FileIdentity, LinkRound> link_rounds_ ABSL_GUARDED_BY(mutex_);

  // Last, so that their threads end first.
  std::array<Crew, kLaneCount> crews_;
};

}  // namespace sievefs
