#include "sievefs/mount/recent_errors.h"

#include <algorithm>

namespace sievefs {

bool RecentErrors::add(const std::string& message) {
  constexpr size_t kMostKept = 20;
  const MutexLock lock(mutex_);
  uint64_t earlier = 0;
  if (const auto same = std::ranges::find(entries_, message, &Entry::message);
      same != entries_.end()) {
    earlier = same->count;
    entries_.erase(same);
  }
  if (entries_.size() == kMostKept) entries_.pop_front();
  entries_.push_back({message, Timestamp::now(), earlier + 1});
  return earlier == 0;
}

std::vector<RecentErrors::Entry> RecentErrors::entries() {
  const MutexLock lock(mutex_);
  return {entries_.begin(), entries_.end()};
}

}  // namespace sievefs
