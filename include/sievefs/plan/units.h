#pragma once

#include <absl/numeric/int128.h>

#include <cstdint>
#include <span>

#include "sievefs/plan/split.h"

namespace sievefs {

// Files that go into one split, side by side: a group, or a lone file. Only a lone one may be cut.
struct Unit {
  uint64_t key = 0;  // A hash of its group's.
  uint64_t bytes = 0;
  uint32_t first = 0;  // Where its files start among the members.
  uint32_t files = 1;
};

// What counts against the caps of a split.
struct Load {
  absl::uint128 weight = 0;
  uint64_t files = 0;

  static Load of(uint64_t bytes, uint64_t files, const Packing& packing) {
    return {absl::uint128(packing.file_cost) * files + bytes, files};
  }
  Load operator+(const Load& other) const { return {weight + other.weight, files + other.files}; }
  bool fits(const Packing& packing) const {
    return weight <= packing.split_size &&
           (packing.split_files == 0 || files <= packing.split_files);
  }
};

// What a packer takes: the units of one partition, in order. What they are made from must outlive
// them.
class Units {
 public:
  // Each file is a unit, with no key. That takes no memory.
  explicit Units(const PieceList& files) : files_(files), size_(files.size()) {}

  // `members` holds positions in `files`.
  Units(const PieceList& files, std::span<const Unit> units, std::span<const uint32_t> members)
      : files_(files), size_(units.size()), units_(units), members_(members) {}

  size_t size() const { return size_; }
  Unit operator[](size_t position) {
    if (!units_.empty()) return units_[position];
    return {.bytes = files_.at(position).length, .first = static_cast<uint32_t>(position)};
  }

  // Valid until the next call.
  const Piece& file(const Unit& unit, uint32_t number = 0) {
    return files_.at(units_.empty() ? unit.first : members_[unit.first + number]);
  }

  void add_to(SplitBuilder& out, const Unit& unit) {
    for (uint32_t number = 0; number < unit.files; ++number) {
      out.add(file(unit, number), /*joins_group=*/number > 0);
    }
  }

 private:
  PieceList::Reader files_;
  size_t size_;
  std::span<const Unit> units_;
  std::span<const uint32_t> members_;
};

}  // namespace sievefs
