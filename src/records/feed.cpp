#include "sievefs/records/feed.h"

#include <algorithm>

namespace sievefs {
namespace {

constexpr uint64_t kFirstLead = 256 << 10;
constexpr size_t kMostOrdersAhead = 2048;

// READs that are sent together can arrive in any order.
constexpr uint64_t kKeptBehind = 2 << 20;

// One who has read more than a glance is likely to read on.
uint64_t lead_earned_by(uint64_t bytes_read) {
  return kFirstLead + bytes_read * (bytes_read < kChunkSize ? 2 : 8);
}

}  // namespace

// A large member that is opened for the first of its chunks to be fetched, and closed after the
// last.
class Feed::SharedMember {
 public:
  SharedMember(std::shared_ptr<const Members> members, const Piece& piece)
      : members_(std::move(members)), path_(piece.path), piece_(piece) {
    piece_.path = path_;
  }

  ChunkPtr fetch(Members::Range range, const Fetcher::Share& share) {
    const SteadyClock::time_point began = SteadyClock::now();
    ChunkPtr chunk = open().fetch(range.begin, range.size(), share);
    members_->note_fetch(began);
    return chunk;
  }

 private:
  const Member& open() {
    const MutexLock lock(mutex_);
    if (!member_) member_.emplace(members_->open(piece_));
    return *member_;
  }

  const std::shared_ptr<const Members> members_;
  const std::string path_;
  Piece piece_;
  Mutex mutex_;
  std::optional<Member> member_ ABSL_GUARDED_BY(mutex_);
};

std::shared_ptr<Feed> Feed::if_needed(std::shared_ptr<Members> members, Pace pace,
                                      std::optional<PieceRun> run) {
  if (!members->are_remote()) return nullptr;
  Fetcher& fetcher = members->fetcher();
  const PieceRun all{0, members->pieces().size(), 0};
  auto feed = std::make_shared<Feed>(std::move(members), pace, run.value_or(all));
  fetcher.watch(feed);
  return feed;
}

Feed::Feed(std::shared_ptr<Members> members, Pace pace, const PieceRun& run)
    : members_(std::move(members)), pace_(pace), end_(run.end), pieces_(members_->pieces()) {
  if (pace == Pace::kEager) next_ = {run.begin, 0};
}

ChunkPtr Feed::find(size_t index, const Piece& piece, std::optional<uint64_t> offset) {
  const std::optional<Members::Range> range = members_->range_of(piece);
  if (!range || (offset && *offset - range->begin >= range->size())) return nullptr;
  const uint64_t within = offset.value_or(range->begin) - range->begin;
  const Place place(index, within / kChunkSize);

  // Closing a file can wait for the source, so these outlive the lock.
  std::deque<Order> dropped;
  std::shared_ptr<SharedMember> left;
  FetchRound round(members_);
  MutexLock lock(mutex_);
  used_at_ = SteadyClock::now();
  size_t current = std::ranges::lower_bound(orders_, place, {}, &Order::place) - orders_.begin();
  if (current == orders_.size() || orders_[current].place.first != index ||
      (offset && orders_[current].place != place)) {
    if (place != next_) {
      if (range->size() > kChunkSize && !(offset && reads_on(index, *offset))) return nullptr;
      dropped.swap(orders_);
      left.swap(member_);
      next_ = place;
    }
    current = orders_.size();
    if (!order_next(round)) return nullptr;
  }
  const Order wanted = orders_[current];
  keep_lead(current, round);
  std::move(round).send();
  for (; orders_.front().end + kKeptBehind < wanted.begin; orders_.pop_front()) {
    dropped.push_back(std::move(orders_.front()));
  }
  is_awaited_ = true;
  lock.unlock();
  ChunkPtr chunk = wanted.errand->result();
  lock.lock();
  is_awaited_ = false;
  used_at_ = SteadyClock::now();
  return chunk;
}

// A large member is not fetched for one who takes a glance at it.
bool Feed::reads_on(size_t index, uint64_t offset) {
  const auto last = std::exchange(last_unforeseen_, std::pair(index, offset));
  return last && last->first == index && last->second < offset &&
         offset - last->second <= kChunkSize / 2;
}

void Feed::keep_lead(size_t current, FetchRound& round) {
  if (!seat_) seat_ = members_->fetcher().join();
  uint64_t lead = members_->fetcher().fair_lead();
  if (pace_ == Pace::kFollow) lead = std::min(lead, lead_earned_by(orders_[current].begin));
  // Members can share their checks only if many are ordered at once, so a long lead may run down.
  if (orders_.size() - current > Fetcher::kMostThreads &&
      is_ahead(current, lead / 2, kMostOrdersAhead / 2) &&
      members_->source().listing_check().is_in_use()) {
    return;
  }
  while (!is_ahead(current, lead, kMostOrdersAhead) && order_next(round)) continue;
}

// By either measure.
bool Feed::is_ahead(size_t current, uint64_t bytes, size_t orders) const {
  return orders_.back().end - orders_[current].end >= bytes || orders_.size() - current > orders;
}

// False at the end of the run, and of the budget.
bool Feed::order_next(FetchRound& round) {
  auto& [index, number] = *next_;
  while (index < end_ && !members_->range_of(pieces_.at(index))) ++index;
  if (index >= end_) return false;
  const Piece& piece = pieces_.at(index);
  const Members::Range whole = *members_->range_of(piece);
  const uint64_t begin = whole.begin + number * kChunkSize;
  const Members::Range part{begin, std::min(begin + kChunkSize, whole.end)};
  const uint64_t memory = part.size() + kChunkOverhead;

  Order order{*next_, orders_.empty() ? 0 : orders_.back().end, 0, nullptr};
  order.end = order.begin + memory;
  if (ChunkPtr kept = members_->take_kept(index)) {
    order.errand = std::make_shared<Errand<ChunkPtr>>([kept = std::move(kept)] { return kept; });
  } else if (Fetcher::Share share = members_->fetcher().reserve(memory); !share) {
    return false;
  } else if (part.size() == whole.size()) {
    order.errand = round.add(piece, part, std::move(share));
  } else {
    if (!member_) member_ = std::make_shared<SharedMember>(members_, piece);
    order.errand = std::make_shared<Errand<ChunkPtr>>(
        [member = part.end == whole.end ? std::exchange(member_, nullptr) : member_, part,
         share = std::move(share)] { return member->fetch(part, share); });
    round.add(order.errand);
  }
  orders_.push_back(std::move(order));
  next_ = part.end == whole.end ? Place(index + 1, 0) : Place(index, number + 1);
  return true;
}

void Feed::drop_unused_since(SteadyClock::time_point time) {
  std::deque<Order> dropped;
  std::shared_ptr<SharedMember> left;
  const MutexLock lock(mutex_);
  if (is_awaited_ || used_at_ >= time) return;
  dropped.swap(orders_);
  left.swap(member_);
  next_.reset();
  seat_.reset();
}

}  // namespace sievefs
