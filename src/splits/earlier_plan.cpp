#include "sievefs/splits/earlier_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/splits/exported_plan.h"
#include "sievefs/splits/rotated_name.h"

namespace sievefs {
namespace {

uint32_t hash_path(std::string_view path) {
  return std::hash<std::string_view>()(strip_compression_suffix(path));
}

}  // namespace

EarlierPlan::EarlierPlan(const std::string& directory, const Source& source) {
  const ExportedPlan plan(directory);
  if (plan.source() != source.path()) {
    throw UsageError(fmt::format("'{}' is a plan of another source: '{}', and not '{}'",
                                 printable(directory), printable(plan.source()),
                                 printable(source.path())));
  }
  history_ = plan.read_history();
  by_path_.reserve(history_.pieces.size());
  history_.pieces.for_each([&](const Piece& piece) {
    by_path_.emplace_back(hash_path(piece.path), by_path_.size());
    has_cut_files_ |= piece.offset > 0;
  });
  std::ranges::sort(by_path_);
}

// The indexes of all pieces whose path equals `path`, apart from the compression suffix.
std::vector<uint32_t> EarlierPlan::find_pieces(std::string_view path) const {
  const uint32_t hash = hash_path(path);
  std::vector<uint32_t> indexes;
  for (auto entry = std::ranges::lower_bound(by_path_, std::pair(hash, 0U));
       entry != by_path_.end() && entry->first == hash; ++entry) {
    if (strip_compression_suffix(get_piece(entry->second).path) == strip_compression_suffix(path)) {
      indexes.push_back(entry->second);
    }
  }
  return indexes;
}

std::vector<EarlierPlan::FileId> EarlierPlan::find_compression_variants(
    std::string_view path) const {
  std::vector<FileId> ids = find_pieces(path);
  std::erase_if(ids, [&](FileId id) { return get_piece(id).offset > 0; });
  return ids;
}

std::vector<EarlierPlan::FileId> EarlierPlan::find_files(std::string_view path) const {
  std::vector<FileId> ids = find_compression_variants(path);
  std::erase_if(ids, [&](FileId id) { return get_piece(id).path != path; });
  return ids;
}

std::vector<Piece> EarlierPlan::get_pieces(FileId id, std::string_view path) const {
  std::vector<Piece> pieces{get_piece(id)};
  if (has_cut_files_) {
    const std::string held_path(pieces[0].path);
    for (const uint32_t index : find_pieces(held_path)) {
      const Piece& piece = get_piece(index);
      if (piece.offset > 0 && piece.path == held_path && piece.version == pieces[0].version) {
        pieces.push_back(piece);
      }
    }
  }
  for (Piece& piece : pieces) piece.path = path;
  return pieces;
}

uint64_t EarlierPlan::get_held_size(FileId id) const {
  if (!has_cut_files_) return get_piece(id).length;
  return std::ranges::max(get_pieces(id, {}), {}, &Piece::end).end();
}

}  // namespace sievefs
