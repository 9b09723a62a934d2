#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/source/file_stat.h"

namespace sievefs {

// Adding or removing one hard link changes the link count and the ctime of all the others. Scanning
// them all each time would take quadratic time. For a file with many links, this class limits the
// rate of the scans for which nothing else has changed. Safe to share between threads.
class HardLinkThrottle {
 public:
  // Records that `link_count` links of the file with the attributes `stat` are being scanned.
  void record_scan(const FileStat& stat, size_t link_count);

  // Returns true if the scan of the links of `file` is deferred until take_due() returns it. `stat`
  // has the file's new attributes, and is null if a link was removed.
  bool try_defer(const FileIdentity& file, const FileStat* stat);

  // Returns time_point::max() if no file is throttled. Takes no lock.
  SteadyClock::time_point get_next_due() const { return next_due_; }

  // Returns the files whose scan is deferred until `time` or earlier.
  std::vector<FileIdentity> take_due(SteadyClock::time_point time);

 private:
  struct Entry {
    FileStat stat;
    SteadyClock::time_point due;
    bool is_deferred = false;
  };

  std::atomic<SteadyClock::time_point> next_due_{SteadyClock::time_point::max()};
  Mutex mutex_;
  absl::flat_hash_map<FileIdentity, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
