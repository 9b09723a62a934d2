#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sievefs/plan/units.h"

namespace sievefs {

// The steps before packing: one pool's files are grouped, put in order and partitioned.
class Arrangement {
 public:
  // `files` is in path order, and must outlive it. Throws UnfitOptions if a group has files of
  // several partitions.
  Arrangement(const PieceList& files, const Packing& packing);

  // In byte order of their keys. Without --partition there is one, which has no key.
  size_t partitions() const { return partitions_.size(); }
  const std::optional<std::string>& key_of(size_t partition) const {
    return partitions_[partition].key;
  }
  Units units_of(size_t partition) const;

 private:
  struct Partition {
    std::optional<std::string> key;
    size_t end = 0;  // Among the units.
  };

  void hash_keys(const PathKey& key, uint64_t seed);
  void join_groups();
  void sort_by_key();
  void sort_by_path();
  void divide(const Packing& packing);

  const PieceList& files_;
  std::vector<Unit> units_;  // Empty if the files stay as they are.
  std::vector<uint32_t> members_;
  std::vector<Partition> partitions_;
};

}  // namespace sievefs
