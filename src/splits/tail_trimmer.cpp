#include "sievefs/splits/tail_trimmer.h"

#include <xxhash.h>

#include <array>

#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

uint64_t hash_version(std::string_view path, const FileVersion& version) {
  const Timestamp ctime = version.ctime.value_or(Timestamp());
  const std::array<uint64_t, 6> numbers{
      version.size,        static_cast<uint64_t>(version.mtime.seconds),
      version.mtime.nanos, static_cast<uint64_t>(ctime.seconds),
      ctime.nanos,         version.inode};
  return XXH3_64bits_withSeed(path.data(), path.size(),
                              XXH3_64bits(numbers.data(), sizeof numbers));
}

}  // namespace

void TailTrimmer::learn(const History& history) {
  auto row = history.rows.begin();
  history.pieces.for_each([&](const Piece& piece) {
    const bool was_trimmed = row++->fingerprint || piece.ends != 0;
    if (!was_trimmed || piece.length < piece.version.size) return;
    known_[hash_version(piece.path, piece.version)] = {piece.length, piece.ends};
  });
}

PieceList TailTrimmer::trim(const PieceList& files, SourceCuts& cuts, unsigned threads) {
  std::vector<Trimmed> results(files.size());
  std::vector<size_t> unknown;
  size_t index = 0;
  files.for_each([&](const Piece& file) {
    auto found = known_.find(hash_version(file.path, file.version.to_stored()));
    if (found == known_.end()) found = known_.find(hash_version(file.path, file.version));
    if (found == known_.end()) {
      unknown.push_back(index);
    } else {
      results[index] = found->second;
    }
    ++index;
  });
  const auto read = [&](size_t begin, size_t end) {
    PieceList::Reader reader(files);
    for (const size_t i : std::span(unknown).subspan(begin, end - begin)) {
      const Piece piece = cuts.without_tail(reader.at(i));
      results[i] = {piece.length, piece.ends, piece.file_ends};
    }
  };
  parallel_for(unknown.size(), unknown.size() / threads / 64 + 1, read, threads);

  known_.clear();
  PieceList trimmed;
  index = 0;
  files.for_each([&](Piece file) {
    const Trimmed& result = known_[hash_version(file.path, file.version)] = results[index++];
    file.length = result.length;
    file.ends = result.ends;
    file.file_ends = result.file_ends;
    trimmed.append(file);
  });
  return trimmed;
}

}  // namespace sievefs
