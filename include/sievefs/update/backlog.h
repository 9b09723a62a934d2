#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sievefs/base/mutex.h"
#include "sievefs/index/recheck.h"

namespace sievefs {

// Tickets put changes, and those who wait for them, in order.
using Ticket = uint64_t;

// Rechecks that are waiting or running, by directory. Those that wait for one directory merge, and
// only one of them runs at a time, so a stuck directory takes one thread. Not thread-safe.
class Backlog {
 public:
  struct Job {
    Job(Recheck work, Ticket first, Ticket now)
        : recheck(std::move(work)), cause(first), queued_at(now) {}

    Recheck recheck;
    Ticket cause;      // Of the earliest change that it stands for.
    Ticket queued_at;  // When the latest was added.

    // When it last showed progress. Its thread sets this without the lock.
    std::atomic<SteadyClock::time_point> alive_at;
  };

  // One directory's jobs.
  struct Entry {
    std::unique_ptr<Job> waiting;
    std::unique_ptr<Job> running;
    bool is_awaited = false;  // Someone wants to be woken when a job here ends.

    // Whether one of them stands for a change up to this ticket, and has at least this scope.
    bool has_job(Ticket up_to, Scope scope = Scope::kNames) const;
    bool is_silent_since(SteadyClock::time_point time) const {
      return running && running->alive_at.load() < time;
    }
  };

  // True if there is now one more job that can begin.
  bool add(Recheck recheck, Ticket cause, Ticket now);

  // Takes the oldest and the newest cause in turn, so that a small change overtakes a large one and
  // neither starves. There must be a job that can begin.
  Job& begin_next();

  struct Ended {
    bool has_successor = false;  // It can now begin.
    bool was_awaited = false;
  };
  Ended end(const Job& job);

  size_t size() const { return entries_.size(); }
  Entry* find(std::string_view path);

  // Visits this directory's entry and those below it, until the visitor returns false.
  void each_within(const std::string& path,
                   absl::FunctionRef<bool(const std::string& path, Entry&)> visit);

 private:
  using Entries = std::map<std::string, Entry, std::less<>>;

  Entries entries_;
  absl::btree_multimap<Ticket, Entry*> ready_;
  bool takes_newest_ = false;
};

}  // namespace sievefs
