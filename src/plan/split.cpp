#include "sievefs/plan/split.h"

#include <fmt/core.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "sievefs/base/parallel.h"
#include "sievefs/plan/manifest.h"

namespace sievefs {

std::string split_hash(const PieceList& pieces, const RecordOptions& records) {
  constexpr size_t kBatchBytes = 1 << 14;
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  std::string text;
  pieces.for_each([&](const Piece& piece) {
    append_manifest_row(text, piece);
    if (records.append_only) append_ends_row(text, piece);
    if (piece.resumes) text += "resumes\n";
    if (piece.text_offset > 0) text += fmt::format("text-offset={}\n", piece.text_offset);
    if (text.size() < kBatchBytes) return;
    XXH3_64bits_update(&state, text.data(), text.size());
    text.clear();
  });
  if (records.hadoop) text += "hadoop\n";
  if (records.header) text += "header\n";
  if (records.header_lines > 0) text += fmt::format("header-lines={}\n", records.header_lines);
  if (records.format != RecordFormat::kByName) {
    text += fmt::format("records={}\n", records.format_name());
  }
  for (const OptionalRecordOption& option : kOptionalRecordOptions) {
    const std::string& value = records.*option.value;
    if (!value.empty()) text += fmt::format("{}={}\n", option.name, value);
  }
  XXH3_64bits_update(&state, text.data(), text.size());
  return fmt::format("{:012x}", XXH3_64bits_digest(&state) >> 16);
}

void SplitBuilder::add(const Piece& piece, bool joins_group) {
  ++pieces_;
  open_.pieces.append(piece);
  open_.bytes += piece.length;
  open_.newest_mtime = std::max(open_.newest_mtime, piece.version.mtime);
  if (piece.length == piece.version.size || cut_files_.emplace(std::string(piece.path)).second) {
    ++open_.files;
    if (!joins_group) ++open_.groups;
  }
}

void SplitBuilder::finish(Hosts hosts) {
  if (!has_pieces()) return;
  open_.pool = pool_;
  open_.partition = partition_;
  open_.records = records_;
  open_.hosts = std::move(hosts);
  open_.pieces.shrink_to_fit();
  finished_.push_back(std::exchange(open_, {}));
  cut_files_.clear();
}

std::vector<Split> SplitBuilder::take(bool has_stable_names) {
  constexpr size_t kPiecesPerThread = 8192;
  const size_t grain = finished_.size() * kPiecesPerThread / (pieces_ + 1) + 1;
  std::vector<std::string> hashes(finished_.size());
  parallel_for(finished_.size(), grain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) hashes[i] = split_hash(finished_[i].pieces, records_);
  });
  // Among a million splits, two hashes agree in one plan of 500.
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < finished_.size(); ++i) {
    finished_[i].name = has_stable_names && taken.insert(hashes[i]).second
                            ? fmt::format("{}-{}", pool_, hashes[i])
                            : fmt::format("{}-{:05}-{}", pool_, i, hashes[i]);
  }
  return std::move(finished_);
}

std::shared_ptr<const PieceList> join_pieces(std::span<const Split> splits) {
  auto pieces = std::make_shared<PieceList>();
  for (const Split& split : splits) {
    split.pieces.for_each([&](const Piece& piece) { pieces->append(piece); });
  }
  return pieces;
}

}  // namespace sievefs
