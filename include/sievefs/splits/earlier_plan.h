#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sievefs/plan/history.h"
#include "sievefs/source/source.h"

namespace sievefs {

// The plan that --since names: the files that it and the plans before it have held. For one thread.
class EarlierPlan {
 public:
  // The index in the history of the piece that starts a file.
  using FileId = uint32_t;

  // Throws Error if the plan is damaged, or of another source.
  EarlierPlan(const std::string& directory, const Source& source);
  EarlierPlan(const EarlierPlan&) = delete;
  EarlierPlan& operator=(const EarlierPlan&) = delete;

  const History& history() const { return history_; }
  const History::Row& get_row(FileId id) const { return history_.rows[id]; }

  // The result is valid until the next call to this object.
  const Piece& get_piece(uint32_t index) const { return reader_.at(index); }

  // The files that were held under `path`. After a rotation there can be several.
  std::vector<FileId> find_files(std::string_view path) const;

  // The same for each path that differs from `path` at most in its compression suffix.
  std::vector<FileId> find_compression_variants(std::string_view path) const;

  // All pieces of a file, with `path` as their path.
  std::vector<Piece> get_pieces(FileId id, std::string_view path) const;

  // How many of the file's own bytes were held. For a compressed file, that is its size.
  uint64_t get_held_size(FileId id) const;

 private:
  std::vector<uint32_t> find_pieces(std::string_view path) const;

  History history_;
  bool has_cut_files_ = false;
  mutable PieceList::Reader reader_{history_.pieces};
  // For each piece: a hash of its path without the compression suffix, and its index. Sorted.
  std::vector<std::pair<uint32_t, uint32_t>> by_path_;
};

}  // namespace sievefs
