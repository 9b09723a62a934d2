#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sievefs/records/disk_prefetcher.h"
#include "sievefs/records/member.h"

namespace sievefs {

// A remote member is fetched in chunks of this size. One that fits a single chunk is small.
inline constexpr uint64_t kChunkSize = 1 << 20;

// About what it takes to keep a chunk, beside its bytes.
inline constexpr uint64_t kChunkOverhead = 512;

using ChunkErrand = std::shared_ptr<Errand<ChunkPtr>>;

class Feed;

// Neighbouring pieces that are enough work to hand to a thread.
struct PieceRun {
  size_t begin = 0;
  size_t end = 0;
  uint64_t bytes = 0;
};

// The members of a split, and the way to their bytes. It must be held by a std::shared_ptr. Safe to
// share between threads. Calls throw Error, naming a member.
class Members : public Fetcher::Holder, public std::enable_shared_from_this<Members> {
 public:
  enum class Extent { kNothing, kPieces, kWholeFiles };

  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t size() const { return end - begin; }
  };

  // Opens members for one thread, through `feed` if there is one. Each is valid until the next
  // call.
  class Reader {
   public:
    Reader(const Members& members, Feed* feed);
    const Piece& piece(size_t index) { return pieces_.at(index); }
    Member open(size_t index);

   private:
    const Members& members_;
    Feed* const feed_;
    const Source::Shortcut shortcut_;
    PieceList::Reader pieces_;
    DiskPrefetcher prefetcher_;
  };

  Members(std::shared_ptr<const PieceList> pieces, Extent extent, const Source& source)
      : pieces_(std::move(pieces)), extent_(extent), source_(source) {}

  const PieceList& pieces() const { return *pieces_; }
  const Source& source() const { return source_; }
  Fetcher& fetcher() const { return source_.fetcher(); }
  bool are_remote() const { return source_.has_remote_parts(); }

  // What is read of this piece's file. Nothing if the piece is passed over.
  std::optional<Range> range_of(const Piece& piece) const;

  Member open(const Piece& piece) const { return {source_, piece}; }

  // One fetch has taken from then until now.
  void note_fetch(SteadyClock::time_point began) const;

  std::vector<PieceRun> runs_to_read() const;
  std::vector<PieceRun> runs_to_check() const;

  // A pass that comes before the reading: it visits each member, those of one run in order. Small
  // remote ones are fetched many at once, and are kept for the reader as far as the budget allows.
  // If `reads` is false, the visitor reads nothing.
  using Visitor = absl::FunctionRef<void(size_t run, size_t index, const Member&)>;
  void check(std::span<const PieceRun> runs, bool reads, Visitor visit);

  // What check() has kept of this piece, once. Null if nothing.
  ChunkPtr take_kept(size_t index);

  void drop_unused_since(SteadyClock::time_point time) override;

 private:
  using Chunks = absl::flat_hash_map<size_t, ChunkPtr>;  // By the index of the piece.

  std::vector<PieceRun> divide(size_t most_pieces, uint64_t most_bytes) const;
  Fetcher::Share reserve_to_keep(const Piece& piece) const;
  Chunks fetch_together(std::span<const PieceRun> runs, std::span<const size_t> chosen) const;
  ChunkPtr fetch_to_keep(const Piece& piece, bool reads) const;
  void check_small(std::span<const PieceRun> runs, std::span<const size_t> chosen,
                   const Chunks& fetched, bool reads, Visitor visit);

  const std::shared_ptr<const PieceList> pieces_;
  const Extent extent_;
  const Source& source_;

  Mutex mutex_;
  Chunks kept_ ABSL_GUARDED_BY(mutex_);
  mutable std::atomic<SteadyClock::time_point> used_at_;
};

}  // namespace sievefs
