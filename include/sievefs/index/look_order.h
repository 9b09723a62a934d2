#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "sievefs/base/mutex.h"
#include "sievefs/index/tree.h"

namespace sievefs {

// Several threads may look at one directory at once, with no lock, and finish in any order. This
// keeps one that began early from undoing the work of one that began later. Safe to share between
// threads.
class LookOrder {
  struct Directory;

 public:
  // One look's place in the order. It is made before the look reads the source, and its other calls
  // come with the tree locked for writing.
  class Turn {
   public:
    Turn(LookOrder& order, NodeId directory);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Whether a later look has already put this name in the tree, or found it absent.
    bool is_overtaken_at(std::string_view name) const;

    // Whether a later listing is part of the way through the directory.
    bool is_overtaken_somewhere() const { return directory_.listing_begun > number_; }
    bool has_later_failure() const { return directory_.failed > number_; }

    void note_name(std::string_view name) {
      raise(directory_.names[std::string(name)]);
      raise(directory_.latest_name);
    }
    void note_listing_begun() { raise(directory_.listing_begun); }
    void note_listing_ended() { raise(directory_.listing_ended); }
    void note_failure() { raise(directory_.failed); }

   private:
    void raise(uint64_t& latest) const { latest = std::max(latest, number_); }

    LookOrder& order_;
    const NodeId id_;
    uint64_t number_ = 0;
    Directory& directory_;
  };

 private:
  // For each thing that a look can do, the latest turn that has done it.
  struct Directory {
    size_t looks = 0;  // Guarded by mutex_; the rest, by the tree's lock.
    absl::flat_hash_map<std::string, uint64_t> names;
    uint64_t latest_name = 0;
    uint64_t listing_begun = 0;
    uint64_t listing_ended = 0;
    uint64_t failed = 0;
  };

  Directory& enter(NodeId id, uint64_t& number);
  void leave(NodeId id);

  Mutex mutex_;
  uint64_t latest_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::node_hash_map<NodeId, Directory> directories_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
