#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/index/catalog.h"
#include "sievefs/update/job_runner.h"
#include "sievefs/update/watch_table.h"

namespace sievefs {

inline constexpr std::chrono::seconds kIntervalWithoutEvents{10};

// What to do about a part of the source that is stuck.
enum class Patience {
  kPassOver,    // Go on without it.
  kWaitForOwn,  // Wait only if it is the very directory asked for.
  kWaitForAnything
};

// Keeps an index true to its source. Each caller waits only for the changes that concern it, so
// neither a large change nor a stuck directory holds up the rest. Safe to share between threads.
class Updater {
 public:
  // Without `watches` there are no events. No verdict in the index is older than `scanned_at`.
  // The listing of a remote directory serves for `remote_lifetime`.
  Updater(Catalog& catalog, WatchTable* watches, Timestamp scanned_at,
          SteadyClock::duration remote_lifetime = kIntervalWithoutEvents);

  // Each looks at one entry, on the caller's thread. The second throws Error if the source cannot
  // say whether there is such a name.
  void recheck(NodeId id);
  void recheck(NodeId directory, std::string_view name);

  // Looks at the root's own attributes. It gives up if the source is stuck, since `sievefs status`
  // must still get in.
  void recheck_root();

  // Each has something looked at soon: a file or the listing of a directory, or the entry at a
  // path.
  void recheck_later(NodeId id);
  void recheck_later(std::string_view path, Hint hint);

  // Schedules scans for the queued events and, if `with_timers`, for the files that have reached an
  // age limit and the deferred changes that are due. Costs one system call if there are none.
  void collect_changes(bool with_timers = true);

  // When the next deferred change is due, or time_point::max().
  SteadyClock::time_point get_next_deferred_due() const { return jobs_.get_next_deferred_due(); }

  // Runs the deferred scans of hard links, since a plan needs each member's current ctime.
  void apply_hard_link_changes();

  // Waits until the tree has the .gitignore files and markers as of now. Remote directories raise
  // no events; with `includes_remote`, those whose listing has expired are listed again.
  void apply_rule_events(bool includes_remote);

  // Scans the whole source, applies the deferred changes of rules, and waits for both.
  void synchronize();

  // Applies every earlier change on the way to this node, or to this name in it.
  void catch_up_path(NodeId id, std::string_view name = {});

  // Waits for every earlier change at or below this directory, or until it is visible. A hidden
  // directory that is passed over is marked as failed, since it could hold anything.
  void catch_up_below(NodeId directory, Patience patience);
  void catch_up_hidden(NodeId directory);

  // Lists the directories that can have changed what this node shows with no event, and waits.
  void make_up_for_events(NodeId id, Patience patience);

  // The same for the directories whose files of rules hold in this one.
  void make_up_for_rule_events(NodeId directory);

  // For a plan: lists each remote directory whose listing has expired. After
  // record_changed_member(), it rescans the whole source.
  void list_old_directories();

  // A split has failed for a changed member. Changes that raise no event, such as `cp -al`, may
  // have left the other members stale in the index too.
  void record_changed_member() { ++changed_member_count_; }

  // Nothing if events keep this directory's listing true.
  std::optional<SteadyClock::duration> time_left_of_listing(NodeId directory) const;
  SteadyClock::duration remote_lifetime() const { return remote_lifetime_; }

  // Compares all of the index with the source. Passing over stuck parts, it also leaves out
  // remote directories.
  void rescan(Patience patience);

  // For a filter that has just been swapped in. Returns once all of the index agrees with it.
  void apply_new_rules(std::vector<Age> ages);

  // Whether a name could have appeared in this directory with no event.
  bool lacks_events(NodeId directory) const;
  bool is_remote(NodeId directory) const { return watches_ && watches_->is_remote(directory); }

  // Whether, since the last rescan began, a file may have changed that no event can be traced to.
  bool has_untraced_write() const { return has_untraced_write_; }

  bool is_idle() const { return jobs_.is_idle(); }
  const AgeLimits& ages() const { return ages_; }
  WatchHealth health() const { return watches_ ? watches_->health() : WatchHealth{}; }
  uint64_t overflows() const { return overflows_; }
  uint64_t rescans() const { return rescans_; }

  // The directories that have long kept a look waiting.
  std::vector<std::string> find_stuck();
  bool is_stuck_at_root() { return !jobs_.is_idle() && jobs_.is_stuck_at(""); }

 private:
  std::optional<std::string> path_of(NodeId id) const;
  void apply_deferred_rules(SteadyClock::time_point requested_at);
  void list_soon(NodeId directory, bool is_exact);
  void wait(NodeId directory, Patience patience, absl::FunctionRef<bool()> has_enough);
  void wait_with_links(NodeId directory, Patience patience, absl::FunctionRef<bool()> has_enough);

  const Source& source_;
  Index& index_;
  const CurrentFilter& filter_;
  WatchTable* const watches_;
  const SteadyClock::duration remote_lifetime_;
  std::atomic<uint64_t> overflows_ = 0;
  std::atomic<uint64_t> rescans_ = 0;
  std::atomic<uint64_t> changed_member_count_ = 0;
  std::atomic<uint64_t> changed_member_count_at_rescan_ = 0;
  std::atomic<bool> has_untraced_write_ = false;

  // Held from the taking of changes until they are jobs, so that nobody misses them in between.
  Mutex collecting_mutex_;
  std::atomic<bool> is_collecting_ = false;
  std::atomic<uint64_t> collections_begun_ = 0;

  Scanner scanner_;
  AgeLimits ages_;
  JobRunner jobs_;
};

}  // namespace sievefs
