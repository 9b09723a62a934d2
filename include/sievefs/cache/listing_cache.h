#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "sievefs/base/mutex.h"
#include "sievefs/index/tree.h"

namespace sievefs {

// Decides whether an opener may use the kernel's copy of a listing, without waiting for the
// invalidator. Safe to share between threads.
class ListingCache : public TreeObserver {
 public:
  enum class Use : uint64_t {
    kBypass,  // An earlier opener could still add old entries to the copy.
    kRefill,
    kKeep,
  };

  Use open(NodeId directory);
  void close(NodeId directory, Use use);

  void listing_changed(NodeId directory) override;
  void node_removed(NodeId id, const FileStat& last) override;

 private:
  struct State {
    uint32_t users = 0;
    bool outdated = false;
    bool refilling = false;  // And unchanged since that began.
  };

  Mutex mutex_;
  absl::flat_hash_map<NodeId, State> states_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
