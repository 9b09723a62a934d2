#include "sievefs/update/hard_link_throttle.h"

namespace sievefs {
namespace {

constexpr size_t kMinThrottledLinks = 64;

// Scanning one link takes about 5 microseconds, so deferred scans use about 5% of a CPU.
constexpr std::chrono::microseconds kDelayPerLink{100};

bool is_equal_except_for_links(FileStat left, const FileStat& right) {
  left.ctime = right.ctime;
  return left.same_version(right);
}

}  // namespace

void HardLinkThrottle::record_scan(const FileStat& stat, size_t link_count) {
  if (link_count < kMinThrottledLinks) return;
  const SteadyClock::time_point due =
      SteadyClock::now() + kDelayPerLink * static_cast<int64_t>(link_count);
  const MutexLock lock(mutex_);
  Entry& entry = entries_[stat.identity];
  entry.stat = stat;
  entry.due = due;
  next_due_ = std::min(next_due_.load(), due);
}

bool HardLinkThrottle::try_defer(const FileIdentity& file, const FileStat* stat) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(file);
  if (found == entries_.end()) return false;
  if (stat != nullptr && !is_equal_except_for_links(*stat, found->second.stat)) return false;
  found->second.is_deferred = true;
  return true;
}

std::vector<FileIdentity> HardLinkThrottle::take_due(SteadyClock::time_point time) {
  std::vector<FileIdentity> files;
  if (time < next_due_.load()) return files;
  SteadyClock::time_point next_due = SteadyClock::time_point::max();
  const MutexLock lock(mutex_);
  absl::erase_if(entries_, [&](const auto& item) {
    const auto& [file, entry] = item;
    if (entry.due > time) {
      next_due = std::min(next_due, entry.due);
      return false;
    }
    if (entry.is_deferred) files.push_back(file);
    return true;
  });
  next_due_ = next_due;
  return files;
}

}  // namespace sievefs
