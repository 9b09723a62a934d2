#include "sievefs/records/disk_prefetcher.h"

#include <algorithm>
#include <utility>

#include "sievefs/base/threads.h"
#include "sievefs/records/members.h"

namespace sievefs {
namespace {

constexpr size_t kOpensPerLook = 8;  // Looking at each would slow a source that is in memory.
constexpr size_t kMostPieces = 128;
constexpr uint64_t kMostBytes = 2 << 20;

}  // namespace

void DiskPrefetcher::note_open(size_t index) {
  if (index < prefetched_end_) return;
  const size_t earlier = opens_++;
  // The first look gives only the count to compare with, so the second comes at once.
  if (earlier > 1 && earlier % kOpensPerLook != 0) return;
  const uint64_t before = std::exchange(blocks_read_, count_blocks_read());
  if (earlier == 0 || blocks_read_ == before) return;
  prefetch_from(index);
  opens_ = 1;
}

void DiskPrefetcher::prefetch_from(size_t index) {
  PieceList::Reader pieces(members_.pieces());
  const size_t end = std::min(index + kMostPieces, members_.pieces().size());
  for (uint64_t bytes = 0; index < end && bytes < kMostBytes; ++index) {
    const Piece& piece = pieces.at(index);
    const uint64_t size = members_.range_of(piece).value_or(Members::Range()).size();
    bytes += size;
    // The kernel reads ahead within a large file.
    if (size == 0 || piece.version.size > kChunkSize) continue;
    try {
      if (const auto file = members_.source().open_member(piece.path, shortcut_)) file->prefetch();
    } catch (const Error&) {
      continue;  // The reader will meet the fault, and report it.
    }
  }
  prefetched_end_ = index;
}

}  // namespace sievefs
