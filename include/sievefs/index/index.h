#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/file_version.h"
#include "sievefs/base/threads.h"
#include "sievefs/index/tree.h"

namespace sievefs {

struct IndexedFile {
  std::string_view path;  // "/" plus the path below SOURCE; valid during the visit.
  FileVersion version;
  uint64_t device = 0;
  PoolId pool = 0;
  std::shared_ptr<const Link> link = {};  // If it is one; `version` is then its target's.
};

// Work on the tree that can be large is done in steps of so many nodes, unlocking in between.
inline constexpr size_t kNodesPerLock = 1024;

// The tree and its lock, which every request needs. The tree can be reached only with the lock
// held, and nobody may read the source meanwhile. Safe to share between threads.
class Index {
 public:
  template <typename Value, typename Lock>
  class Access {
   public:
    Access(Value& tree, std::shared_mutex& mutex, int tries)
        : lock_(mutex, std::defer_lock), tree_(tree) {
      for (; tries > 0; --tries) {
        if (lock_.try_lock()) return;
        pause_briefly();
      }
      lock_.lock();
    }
    Value* operator->() const { return &tree_; }
    Value& operator*() const { return tree_; }

   private:
    Lock lock_;
    Value& tree_;
  };

  explicit Index(const Tree::Options& options) : tree_(options) {}

  // The lock is held while the result lives. It is not recursive.
  Access<const Tree, std::shared_lock<std::shared_mutex>> read() const {
    return {tree_, mutex_, tries_};
  }
  Access<Tree, std::unique_lock<std::shared_mutex>> write() { return {tree_, mutex_, tries_}; }

  // From now on there may be requests, which need the CPUs more.
  void end_first_scan() {
    tries_ = 0;
    write()->end_first_scan();
  }

 private:
  // The first scan's threads poll for the lock, since its holder is done sooner than a sleeper
  // wakes.
  std::atomic<int> tries_ = 400;
  mutable std::shared_mutex mutex_;
  Tree tree_;
};

// Visits the visible files and links in byte order of path, holding no lock during a visit. As with
// `find`, a file that moves meanwhile may be met under both of its names, or under neither. False
// if it had to pass over a node that has failed.
bool for_each_file(const Index& index, absl::FunctionRef<void(const IndexedFile&)> visit);

// "cannot read './PATH': CAUSE"
std::string describe_failure(const Tree& tree, NodeId id);

// That, for each node that has failed, in order of path.
std::vector<std::string> describe_unreadable(const Tree& tree);

}  // namespace sievefs
