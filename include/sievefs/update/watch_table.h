#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/index/index.h"
#include "sievefs/index/watch_hooks.h"
#include "sievefs/source/source.h"

namespace sievefs {

struct WatchHealth {
  size_t watched = 0;
  size_t unwatched = 0;  // The kernel refused a watch.
  size_t remote = 0;
};

// When a remote directory was last listed, and what its own times were then.
struct RemoteListing {
  SteadyClock::time_point began;
  Timestamp mtime;
  Timestamp ctime;
  SteadyClock::time_point began_for_plans;  // Of the last that was exact, or the first scan's.
};

// The inotify watches, and what in the tree each one stands for. Safe to share between threads.
class WatchTable : public WatchHooks, private TreeObserver {
 public:
  WatchTable(const Source& source, Index& index);
  WatchTable(const WatchTable&) = delete;
  WatchTable& operator=(const WatchTable&) = delete;
  ~WatchTable() override;

  // Negative if the kernel had no instance to spare; then everything is unwatched.
  int fd() const { return inotify_.get(); }

  bool watch_directory(NodeId id, const OpenFile& directory) override;
  void forget_directory(NodeId id) override;
  void watch_for_link(const Place& link, const SourceFile& directory, std::string_view name,
                      bool wants_writes) override;
  void forget_link(const Place& link) override;

  // Gives back the watches that nothing needs any more. A renamed directory soon needs its own
  // again, so this is for when the updater is idle.
  void release_unused();

  // The kernel has dropped this watch.
  void forget_watch(int watch);

  // Visits the places that an event concerns.
  void find_concerned(int watch, std::string_view name,
                      absl::FunctionRef<void(NodeId directory, std::string_view name)> visit) const;

  WatchHealth health() const;
  bool is_unwatched(NodeId id) const;
  bool is_remote(NodeId id) const override;

  void note_listing(NodeId id, SteadyClock::time_point began, const FileStat& stat,
                    bool serves_plans) override;
  std::optional<RemoteListing> remote_listing(NodeId id) const;
  std::vector<NodeId> find_listed_for_plans_before(SteadyClock::time_point time) const;

 private:
  struct Watch {
    std::vector<NodeId> directories;  // Several, through links and bind mounts.
    absl::flat_hash_map<std::string, absl::flat_hash_set<Place>> links;
  };
  struct Watched {
    int watch = 0;
    FileIdentity directory;
  };
  using Step = std::pair<int, std::string>;  // A watch, and a name in its directory.

  void node_removed(NodeId id, const FileStat& last) override;

  int add_watch(const SourceFile& directory, bool wants_writes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void unwatch(NodeId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void forget_steps(const Place& link, const std::vector<Step>& steps)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Source& source_;
  Index& index_;
  const UniqueFd inotify_;

  mutable Mutex mutex_;
  absl::flat_hash_map<int, Watch> watches_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<NodeId, Watched> watch_of_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<NodeId, absl::flat_hash_map<std::string, std::vector<Step>>> steps_of_
      ABSL_GUARDED_BY(mutex_);
  std::vector<int> maybe_unused_ ABSL_GUARDED_BY(mutex_);
  size_t being_added_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<NodeId> unwatched_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<NodeId, RemoteListing> remote_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
