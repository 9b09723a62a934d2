#include "sievefs/records/members.h"

#include <algorithm>

#include "sievefs/base/parallel.h"
#include "sievefs/records/feed.h"
#include "sievefs/records/fetch_round.h"
#include "sievefs/records/small_fetch.h"

namespace sievefs {
namespace {

constexpr size_t kPiecesWorthAThread = 24;
constexpr size_t kPiecesPerLocalRun = 256;
constexpr uint64_t kBytesPerLocalRun = 512 << 10;
constexpr size_t kPiecesPerRound = 2048;

}  // namespace

Members::Reader::Reader(const Members& members, Feed* feed)
    : members_(members),
      feed_(feed),
      shortcut_(feed != nullptr ? Source::Shortcut() : members.source_.take_shortcut()),
      pieces_(members.pieces()),
      prefetcher_(members, shortcut_) {}

Member Members::Reader::open(size_t index) {
  if (!members_.are_remote()) prefetcher_.note_open(index);
  const Piece& found = piece(index);
  if (feed_ == nullptr) return {members_.source_, found, shortcut_};
  return {members_.source_, found, [feed = feed_, index, &found](std::optional<uint64_t> offset) {
            return feed->find(index, found, offset);
          }};
}

std::optional<Members::Range> Members::range_of(const Piece& piece) const {
  if (extent_ == Extent::kNothing) return std::nullopt;
  if (extent_ == Extent::kPieces) return Range{piece.offset, piece.end()};
  return piece.is_first() ? std::optional(Range{0, piece.version.size}) : std::nullopt;
}

std::vector<PieceRun> Members::divide(size_t most_pieces, uint64_t most_bytes) const {
  std::vector<PieceRun> runs;
  size_t index = 0;
  pieces_->for_each([&](const Piece& piece) {
    const uint64_t bytes = range_of(piece).value_or(Range()).size();
    if (runs.empty() || index - runs.back().begin == most_pieces ||
        runs.back().bytes + bytes > most_bytes) {
      runs.push_back({index, index, 0});
    }
    runs.back().end = ++index;
    runs.back().bytes += bytes;
  });
  return runs;
}

// Each run has a feed of its own, which needs some length to hide the latency.
std::vector<PieceRun> Members::runs_to_read() const {
  return are_remote() ? divide(4096, 16 << 20) : divide(kPiecesPerLocalRun, kBytesPerLocalRun);
}

// Even a small split is shared out. On a remote source, the round trips of one run come in turn.
std::vector<PieceRun> Members::runs_to_check() const {
  if (!are_remote()) {
    const size_t share = pieces_->size() / cpu_count() + 1;
    return divide(std::clamp(share, kPiecesWorthAThread, kPiecesPerLocalRun), kBytesPerLocalRun);
  }
  return divide(std::clamp<size_t>(pieces_->size() / 2048, 1, 16), kChunkSize);
}

void Members::check(std::span<const PieceRun> runs, bool reads, Visitor visit) {
  const bool fetches = are_remote();
  std::vector<size_t> for_fetcher;
  std::vector<size_t> for_cpus;
  for (size_t run = 0; run < runs.size(); ++run) {
    (fetches && (runs[run].bytes <= kChunkSize || !reads) ? for_fetcher : for_cpus).push_back(run);
  }
  if (fetches) fetcher().watch(weak_from_this());

  // The largest go first, or one of them would be left to finish alone.
  std::ranges::stable_sort(for_cpus, std::greater(), [&](size_t run) { return runs[run].bytes; });
  parallel_for(for_cpus.size(), 1, [&](size_t position, size_t /*end*/) {
    const PieceRun& run = runs[for_cpus[position]];
    const std::shared_ptr<Feed> feed =
        Feed::if_needed(shared_from_this(), Feed::Pace::kFollow, run);
    Reader reader(*this, feed.get());
    for (size_t i = run.begin; i < run.end; ++i) visit(for_cpus[position], i, reader.open(i));
  });

  // These come last, so that what they keep does not lie unused while large members are decoded.
  for (size_t begin = 0, end = 0; begin < for_fetcher.size(); begin = end) {
    const size_t most = source_.listing_check().is_in_use() ? kPiecesPerRound : pieces_->size();
    size_t count = 0;
    for (; end < for_fetcher.size() && count < most; ++end) {
      count += runs[for_fetcher[end]].end - runs[for_fetcher[end]].begin;
    }
    const auto chosen = std::span(for_fetcher).subspan(begin, end - begin);
    check_small(
        runs, chosen,
        FetchRound::is_worth_listings(*this, count) ? fetch_together(runs, chosen) : Chunks(),
        reads, visit);
  }
}

void Members::check_small(std::span<const PieceRun> runs, std::span<const size_t> chosen,
                          const Chunks& fetched, bool reads, Visitor visit) {
  fetcher().for_each(chosen.size(), [&](size_t position) {
    const size_t run = chosen[position];
    PieceList::Reader pieces(*pieces_);
    for (size_t i = runs[run].begin; i < runs[run].end; ++i) {
      const Piece& piece = pieces.at(i);
      const auto found = fetched.find(i);
      const ChunkPtr chunk = found != fetched.end() ? found->second : fetch_to_keep(piece, reads);
      if (chunk->share) {
        const MutexLock lock(mutex_);
        kept_[i] = chunk;
      }
      const auto supply = [&](std::optional<uint64_t> offset) {
        return !offset || *offset - chunk->offset < chunk->bytes.size() ? chunk : nullptr;
      };
      visit(run, i, Member(source_, piece, supply));
    }
  });
}

// Null if the piece is not small, or there is no room.
Fetcher::Share Members::reserve_to_keep(const Piece& piece) const {
  const std::optional<Range> range = range_of(piece);
  if (!range || range->size() > kChunkSize) return nullptr;
  return fetcher().reserve(range->size() + kChunkOverhead, true);
}

// Those that there is room to keep, unless they fail. Only this thread waits for them, since a
// shared check may need the fetcher's.
Members::Chunks Members::fetch_together(std::span<const PieceRun> runs,
                                        std::span<const size_t> chosen) const {
  std::vector<std::pair<size_t, ChunkErrand>> ordered;
  FetchRound round(shared_from_this());
  PieceList::Reader pieces(*pieces_);
  for (const size_t run : chosen) {
    for (size_t i = runs[run].begin; i < runs[run].end; ++i) {
      const Piece& piece = pieces.at(i);
      if (Fetcher::Share share = reserve_to_keep(piece)) {
        ordered.emplace_back(i, round.add(piece, *range_of(piece), std::move(share)));
      }
    }
  }
  std::move(round).send();
  Chunks fetched;
  for (const auto& [index, errand] : ordered) {
    if (ChunkPtr chunk = errand->result()) fetched[index] = std::move(chunk);
  }
  return fetched;
}

// The chunk is empty, and so only a check, if its bytes would be of no use.
ChunkPtr Members::fetch_to_keep(const Piece& piece, bool reads) const {
  const Fetcher::Share share = reserve_to_keep(piece);
  const Range range = range_of(piece).value_or(Range());
  const Range part = share || (reads && range.size() <= kChunkSize) ? range : Range();
  return SmallFetch(shared_from_this(), piece, part, share).fetch_alone();
}

void Members::note_fetch(SteadyClock::time_point began) const {
  fetcher().note_fetch(began);
  used_at_ = SteadyClock::now();
}

ChunkPtr Members::take_kept(size_t index) {
  const MutexLock lock(mutex_);
  const auto kept = kept_.extract(index);
  if (!kept) return nullptr;
  used_at_ = SteadyClock::now();
  return kept.mapped();
}

void Members::drop_unused_since(SteadyClock::time_point time) {
  const MutexLock lock(mutex_);
  if (used_at_.load() < time) Chunks().swap(kept_);
}

}  // namespace sievefs
