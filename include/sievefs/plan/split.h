#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sievefs/plan/piece_list.h"
#include "sievefs/plan/plan_options.h"

namespace sievefs {

// Shared, since a rack's many splits all list the same hosts.
using Hosts = std::shared_ptr<const std::vector<std::string>>;

struct Split {
  std::string name;
  std::string pool;
  std::optional<std::string> partition;
  PieceList pieces;
  uint64_t files = 0;
  uint64_t groups = 0;
  uint64_t bytes = 0;
  Timestamp newest_mtime;  // Among its members, but not before 1970.
  RecordOptions records;
  Hosts hosts;  // May be null.
};

// The twelve hex digits that end a split's name.
std::string split_hash(const PieceList& pieces, const RecordOptions& records);

// Where a packer puts one pool's splits.
class SplitBuilder {
 public:
  SplitBuilder(std::string pool, const RecordOptions& records)
      : pool_(std::move(pool)), records_(records) {}

  // For the splits that follow.
  void set_partition(std::optional<std::string> key) { partition_ = std::move(key); }

  // With `joins_group`, it is of the same group as the piece before.
  void add(const Piece& piece, bool joins_group = false);
  bool has_pieces() const { return !open_.pieces.empty(); }

  // Ends the split, unless it is empty.
  void finish(Hosts hosts = nullptr);

  size_t finished() const { return finished_.size(); }
  uint64_t pieces() const { return pieces_; }

  // Names the splits and hands them over. Stable names leave out the position.
  std::vector<Split> take(bool has_stable_names = false);

 private:
  const std::string pool_;
  const RecordOptions records_;
  std::optional<std::string> partition_;
  uint64_t pieces_ = 0;
  Split open_;
  absl::flat_hash_set<std::string> cut_files_;
  std::vector<Split> finished_;
};

// The pieces of all these splits, in order.
std::shared_ptr<const PieceList> join_pieces(std::span<const Split> splits);

}  // namespace sievefs
