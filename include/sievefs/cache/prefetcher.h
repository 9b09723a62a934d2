#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <deque>
#include <thread>

#include "sievefs/cache/open_files.h"
#include "sievefs/view/view.h"

namespace sievefs {

// Readahead across files: when reads walk a directory in either direction, it fetches the small
// files that come next. An immutable view has them pushed to the kernel. A live one, whose reader
// waits on every OPEN anyway, has them brought off the disk, and only the very next one pushed.
// Safe to share between threads.
class Prefetcher {
 public:
  Prefetcher(const View& view, const Index& index, OpenFiles& files);
  ~Prefetcher();

  // A file had to be read from the source.
  void note_miss(NodeId id);

  // For a worker that has just answered an OPEN, and would be idle until the next.
  void push_next(NodeId opened, bool was_cached) noexcept;

  bool is_busy() const { return is_busy_; }

 private:
  using Files = std::deque<NodeId>;

  // The slots of one directory that have been read or pushed.
  struct Walk {
    Slot low = 0;
    Slot high = 0;
    size_t window = 0;
  };

  struct Pending {
    NodeId id = kNoNode;
    OpenFile opened;
  };

  Files plan_window(NodeId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void give_way(NodeId id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<NodeId> take_next(bool may_wait);
  std::optional<Pending> open(NodeId id) const;
  bool push(const Pending& pending, bool may_wait) const;
  void run();

  const View& view_;
  const Index& index_;
  OpenFiles& files_;
  std::atomic<bool> is_busy_ = false;
  std::atomic<NodeId> expected_ = kNoNode;

  Mutex mutex_;
  Condition has_work_;
  absl::flat_hash_map<NodeId, Walk> walks_ ABSL_GUARDED_BY(mutex_);
  size_t finished_window_ ABSL_GUARDED_BY(mutex_) =
      0;  // Of a walk that ran to its directory's end.
  std::deque<Files> windows_ ABSL_GUARDED_BY(mutex_);
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace sievefs
