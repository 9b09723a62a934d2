#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>

#include "sievefs/base/mutex.h"
#include "sievefs/index/tree.h"

namespace sievefs {

class Source;

// An inode number for something that has none on SOURCE's own filesystem.
uint64_t synthetic_inode(uint64_t family, uint64_t number);

// Maps the inode numbers of all filesystems in the source into the view's single number space.
// Those of SOURCE's own filesystem are unchanged. The others are hashed with the path at which
// their filesystem begins, because device numbers change with a remount. Safe to share between
// threads.
class InodeMapper {
 public:
  struct Mapping {
    uint64_t device = 0;
    std::optional<uint64_t> seed;  // Empty if the numbers are unchanged.

    uint64_t map_inode(uint64_t inode) const {
      return seed ? synthetic_inode(*seed, inode) : inode;
    }
  };

  explicit InodeMapper(const Source& source) : source_(source) {}

  // Returns the mapping for node `id`, which is on `device`.
  Mapping get_mapping(const Tree& tree, NodeId id, uint64_t device) const;

  // Returns the mapping that was last used for `device`, for a file that has left the tree.
  Mapping get_last_mapping(const Tree& tree, uint64_t device) const;

 private:
  const Source& source_;
  mutable Mutex mutex_;
  mutable absl::flat_hash_map<uint64_t, uint64_t> last_seed_by_device_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
