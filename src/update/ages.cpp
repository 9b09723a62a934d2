#include "sievefs/update/ages.h"

#include <algorithm>
#include <limits>

namespace sievefs {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

int64_t to_nanos(Timestamp time) {
  if (time.seconds >= kNever / Timestamp::kNanosPerSecond) return kNever;
  return std::max<int64_t>(time.seconds, 0) * Timestamp::kNanosPerSecond + time.nanos;
}

}  // namespace

AgeLimits::AgeLimits(const Index& index, std::vector<Age> ages, Timestamp judged_at)
    : index_(index), next_nanos_(kNever) {
  set(std::move(ages), judged_at);
}

void AgeLimits::set(std::vector<Age> ages, Timestamp now) {
  const MutexLock lock(mutex_);
  ages_ = std::move(ages);
  is_empty_ = ages_.empty();
  checked_until_ = now;
  schedule();
}

std::chrono::nanoseconds AgeLimits::time_to_next(Timestamp now) const {
  return std::chrono::nanoseconds(next_nanos_ - to_nanos(now));
}

std::vector<Recheck> AgeLimits::take_due(Timestamp now) {
  std::vector<Recheck> due;
  if (empty()) return due;
  MutexLock lock(mutex_);
  const Timestamp from = std::min(checked_until_, now);  // The clock can be set back.
  const Timestamp to = std::max(checked_until_, now);
  checked_until_ = now;
  std::vector<NodeId> files;
  for (const Age age : ages_) {
    const auto tree = index_.read();
    tree->each_modified_since(from - age, [&](NodeId id) {
      const bool has_crossed = tree->judged_mtime(id) < to - age;
      if (has_crossed) files.push_back(id);
      return has_crossed;
    });
  }
  schedule();
  lock.unlock();
  for (const NodeId id : files) {
    const auto tree = index_.read();
    if (!tree->contains(id)) continue;
    due.push_back(tree->is_directory(id) ? Recheck(tree->path(id), kItself)
                                         : Recheck::of_node(*tree, id));
  }
  return due;
}

void AgeLimits::note_verdicts(Timestamp judged_at) {
  if (empty()) return;
  const MutexLock lock(mutex_);
  checked_until_ = std::min(checked_until_, judged_at);
  schedule();
}

void AgeLimits::schedule() {
  int64_t next = kNever;
  const auto tree = index_.read();
  for (const Age age : ages_) {
    tree->each_modified_since(checked_until_ - age, [&](NodeId id) {
      const Timestamp mtime = tree->judged_mtime(id);
      if (to_nanos(mtime) != kNever) next = std::min(next, to_nanos(mtime + age));
      return false;
    });
  }
  next_nanos_ = next;
}

}  // namespace sievefs
