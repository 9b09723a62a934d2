#pragma once

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "sievefs/source/mount_table.h"
#include "sievefs/update/updater.h"

namespace sievefs {

// Two threads that set the updater to work unasked. One passes on events, ages and changes of the
// mount table as they come; the other paces the rescans.
class Monitor {
 public:
  struct Options {
    std::optional<Age> rescan;
    SteadyClock::duration scan_took{};

    // For how long the listing of a remote directory serves.
    SteadyClock::duration remote_lifetime() const;
  };

  // `mounts` is the mount table from before the first scan.
  Monitor(Catalog& catalog, WatchTable& watches, Updater& updater, const Options& options,
          std::vector<MountEntry> mounts);

  void start();

  // Safe to call from any thread.
  SteadyClock::duration rescan_interval() const;

 private:
  void pass_on_changes(const std::stop_token& stop);
  void recheck_mounts();
  void recheck_path(const std::string& absolute, Hint hint);
  void pace_rescans(const std::stop_token& stop);

  Catalog& catalog_;
  WatchTable& watches_;
  Updater& updater_;
  const std::optional<Age> chosen_interval_;
  std::atomic<SteadyClock::duration> scan_took_;
  std::vector<MountEntry> mounts_;  // Sorted, and the first thread's own.
  std::jthread change_thread_;
  std::jthread rescan_thread_;
};

}  // namespace sievefs
