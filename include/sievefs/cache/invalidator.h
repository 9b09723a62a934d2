#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <string>
#include <thread>

#include "sievefs/base/crew.h"
#include "sievefs/cache/open_files.h"
#include "sievefs/view/view.h"

namespace sievefs {

// Tells the kernel what to forget when the tree changes. The kernel may first wait for a request
// that is stuck, so this happens on a crew of its own. Safe to share between threads.
class Invalidator : public TreeObserver {
 public:
  Invalidator(Kernel& kernel, const View& view, OpenFiles& files);
  ~Invalidator() override;

  void name_withdrawn(NodeId directory, std::string_view name) override;
  void listing_changed(NodeId directory) override;
  void attributes_changed(NodeId id) override;
  void content_changed(NodeId id, uint64_t larger_size) override;
  void node_removed(NodeId id, const FileStat& last) override;

  // For a file that is open, and may have changed with no sign.
  void drop_pages_soon(NodeId id);

  // Invalidates the attributes of the file `id` on the caller's thread. The tree must not be
  // locked.
  void drop_attributes_now(NodeId id) { send_for_file(Kind::kAttributes, id); }

  // Returns once the kernel has heard of every earlier change.
  void wait();

 private:
  enum class Kind : uint8_t { kName, kListing, kAttributes, kContent, kPages };
  using Subject = std::tuple<Kind, NodeId, std::string>;

  struct Notice {
    Subject subject;
    size_t tries_left = 0;
    uint64_t number = 0;  // For wait(); 0 if it need not wait for this.
  };

  void post(Subject subject, size_t tries_left, bool is_paced);
  void send_after(SteadyClock::duration delay, Notice notice) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void deliver(Notice notice);
  bool send(const Subject& subject);
  bool send_for_file(Kind kind, NodeId id);
  void run_timer();

  Kernel& kernel_;
  const View& view_;
  OpenFiles& files_;

  Mutex mutex_;
  Condition delivered_;
  Condition timer_changed_;
  absl::flat_hash_set<Subject> unsent_ ABSL_GUARDED_BY(mutex_);
  absl::btree_set<uint64_t> unfinished_ ABSL_GUARDED_BY(mutex_);
  uint64_t latest_number_ ABSL_GUARDED_BY(mutex_) = 0;
  std::multimap<SteadyClock::time_point, Notice> delayed_ ABSL_GUARDED_BY(mutex_);
  SteadyClock::time_point paused_until_ ABSL_GUARDED_BY(mutex_);
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;

  Crew crew_;
  std::thread timer_;
};

}  // namespace sievefs
