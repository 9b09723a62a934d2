#include "sievefs/plan/arrangement.h"

#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sievefs/base/escape.h"
#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

constexpr size_t kFilesPerThread = 16'384;

[[noreturn]] void refuse_to_part(const PieceList& files, uint32_t one, uint32_t other) {
  const auto name = [&](uint32_t file) {
    return printable(PieceList::Reader(files).at(file).path);
  };
  throw UnfitOptions(
      fmt::format("--group keeps '.{}' and '.{}' together, but --partition parts them; give keys "
                  "with which each group lies in one partition",
                  name(one), name(other)));
}

}  // namespace

Arrangement::Arrangement(const PieceList& files, const Packing& packing) : files_(files) {
  if (packing.group.is_set() || packing.partition.is_set() || packing.shuffle || packing.stable) {
    hash_keys(packing.group, packing.shuffle.value_or(0));
  }
  if (packing.group.is_set()) join_groups();
  packing.shuffle ? sort_by_key() : sort_by_path();
  if (packing.partition.is_set()) {
    divide(packing);
  } else {
    partitions_.push_back({std::nullopt, units_.size()});
  }
}

Units Arrangement::units_of(size_t partition) const {
  if (units_.empty()) return Units(files_);
  const size_t begin = partition == 0 ? 0 : partitions_[partition - 1].end;
  return {files_, std::span(units_).subspan(begin, partitions_[partition].end - begin), members_};
}

// Makes a unit of each file.
void Arrangement::hash_keys(const PathKey& key, uint64_t seed) {
  units_.resize(files_.size());
  members_.resize(files_.size());
  parallel_for(files_.size(), kFilesPerThread, [&](size_t begin, size_t end) {
    PieceList::Reader reader(files_);
    for (auto i = static_cast<uint32_t>(begin); i < end; ++i) {
      const Piece& file = reader.at(i);
      units_[i] = {key.hash_group(file.path, seed), file.length, i};
      members_[i] = i;
    }
  });
}

// Should two keys ever have one hash, their groups only come to share a split.
void Arrangement::join_groups() {
  const auto join_neighbours = [&] {
    size_t joined = 0;
    for (const Unit unit : units_) {
      if (joined > 0 && units_[joined - 1].key == unit.key) {
        units_[joined - 1].bytes += unit.bytes;
        units_[joined - 1].files += unit.files;
      } else {
        units_[joined++] = unit;
      }
    }
    units_.resize(joined);
  };
  join_neighbours();  // Most groups lie together already, which leaves less to sort.
  sort_by_key();
  uint32_t placed = 0;
  for (Unit& unit : units_) {
    std::iota(&members_[placed], &members_[placed] + unit.files, unit.first);
    unit.first = std::exchange(placed, placed + unit.files);
  }
  join_neighbours();
  units_.shrink_to_fit();
}

void Arrangement::sort_by_key() {
  const auto order = [](const Unit& unit) { return std::pair(unit.key, unit.first); };
  if (!std::ranges::is_sorted(units_, {}, order)) std::ranges::sort(units_, {}, order);
}

void Arrangement::sort_by_path() {
  const auto order = [&](const Unit& unit) { return members_[unit.first]; };
  if (!std::ranges::is_sorted(units_, {}, order)) std::ranges::sort(units_, {}, order);
}

void Arrangement::divide(const Packing& packing) {
  absl::btree_map<std::string, uint32_t, std::less<>> numbers;  // As they are met.
  std::vector<uint32_t> number_of_file;
  std::string room;
  files_.for_each([&](const Piece& file) {
    const std::string_view key = packing.partition.partition_of(file.path, room);
    auto found = numbers.find(key);
    if (found == numbers.end()) found = numbers.emplace(key, numbers.size()).first;
    number_of_file.push_back(found->second);
  });

  std::vector<std::vector<Unit>> units_by_number(numbers.size());
  for (const Unit& unit : std::exchange(units_, {})) {
    const uint32_t first = members_[unit.first];
    for (const uint32_t file : std::span(members_).subspan(unit.first, unit.files)) {
      if (number_of_file[file] != number_of_file[first]) refuse_to_part(files_, first, file);
    }
    units_by_number[number_of_file[first]].push_back(unit);
  }
  for (const auto& [key, number] : numbers) {
    const std::vector<Unit> units = std::move(units_by_number[number]);
    units_.append_range(units);
    partitions_.push_back({shown_key(key), units_.size()});
  }
}

}  // namespace sievefs
