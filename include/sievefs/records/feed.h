#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "sievefs/records/fetch_round.h"

namespace sievefs {

// Fetches a split's remote members ahead of one reader, in order: many at once, and each opened
// once. The reader must make one call at a time.
class Feed : public Fetcher::Holder {
 public:
  enum class Pace {
    kFollow,  // The reader may start anywhere and stop at any time, so the lead grows as it reads.
    kEager,   // It will read all of the run.
  };

  // Null for members that are local. Without `run`, for all of them.
  static std::shared_ptr<Feed> if_needed(std::shared_ptr<Members> members, Pace pace,
                                         std::optional<PieceRun> run = {});

  Feed(std::shared_ptr<Members> members, Pace pace, const PieceRun& run);

  // As Member::Supply, for the piece at this index. Waits for the chunk if it is on its way.
  ChunkPtr find(size_t index, const Piece& piece, std::optional<uint64_t> offset);

  void drop_unused_since(SteadyClock::time_point time) override;

 private:
  class SharedMember;
  using Place = std::pair<size_t, uint64_t>;  // A piece, and the number of a chunk of it.

  struct Order {
    Place place;
    uint64_t begin = 0;  // These two count the memory of all that has been ordered since a jump.
    uint64_t end = 0;
    ChunkErrand errand;
  };

  bool reads_on(size_t index, uint64_t offset) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool order_next(FetchRound& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool is_ahead(size_t current, uint64_t bytes, size_t orders) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void keep_lead(size_t current, FetchRound& round) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<Members> members_;
  const Pace pace_;
  const size_t end_;

  // Never held while the source is read.
  Mutex mutex_;
  PieceList::Reader pieces_ ABSL_GUARDED_BY(mutex_);
  std::deque<Order> orders_ ABSL_GUARDED_BY(mutex_);
  std::optional<Place> next_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<SharedMember> member_ ABSL_GUARDED_BY(mutex_);  // Of `next_`, if it is begun.
  std::optional<std::pair<size_t, uint64_t>> last_unforeseen_
      ABSL_GUARDED_BY(mutex_);  // With an offset.
  Fetcher::Share seat_ ABSL_GUARDED_BY(mutex_);
  bool is_awaited_ ABSL_GUARDED_BY(mutex_) = false;
  SteadyClock::time_point used_at_ ABSL_GUARDED_BY(mutex_) = SteadyClock::now();
};

}  // namespace sievefs
