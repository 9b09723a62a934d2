#include "sievefs/update/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "sievefs/update/mapped_files.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

constexpr auto kIntervalWithEvents = 10min;
constexpr int kRestPerScan = 10;  // Scanning takes under a tenth of the time.
constexpr auto kGatherEvents = 250us;
constexpr auto kPollWhileScanning = 50ms;

// A descriptor that becomes readable when a thread is told to stop.
class StopSignal {
 public:
  explicit StopSignal(const std::stop_token& stop)
      : callback_(stop, [this] { ::eventfd_write(fd_.get(), 1); }) {}
  pollfd wait() const { return {fd_.get(), POLLIN, 0}; }

 private:
  const UniqueFd fd_{::eventfd(0, EFD_CLOEXEC)};
  const std::stop_callback<std::function<void()>> callback_;
};

int to_poll_timeout(std::chrono::nanoseconds wanted, std::chrono::nanoseconds longest) {
  const auto within = std::clamp<std::chrono::nanoseconds>(wanted, 0s, longest);
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(within).count());
}

}  // namespace

SteadyClock::duration Monitor::Options::remote_lifetime() const {
  if (rescan) return *rescan;
  return std::max<SteadyClock::duration>(scan_took * kRestPerScan, kIntervalWithoutEvents);
}

Monitor::Monitor(Catalog& catalog, WatchTable& watches, Updater& updater, const Options& options,
                 std::vector<MountEntry> mounts)
    : catalog_(catalog),
      watches_(watches),
      updater_(updater),
      chosen_interval_(options.rescan),
      scan_took_(options.scan_took),
      mounts_(std::move(mounts)) {
  std::ranges::sort(mounts_);
}

void Monitor::start() {
  change_thread_ = std::jthread([this](const std::stop_token& stop) { pass_on_changes(stop); });
  rescan_thread_ = std::jthread([this](const std::stop_token& stop) { pace_rescans(stop); });
}

void Monitor::pass_on_changes(const std::stop_token& stop) {
  const StopSignal stopped(stop);
  const UniqueFd mount_table(::open(kMountTablePath, O_RDONLY | O_CLOEXEC));
  // Remote files that come of age wait for the next request.
  const bool follows_ages = !catalog_.source.root_traits().is_remote;
  // The table may have changed during the scan, before anyone watched it.
  std::array<pollfd, 3> waits{
      {{mount_table.get(), POLLPRI, POLLPRI}, {watches_.fd(), POLLIN, 0}, stopped.wait()}};
  while (!stop.stop_requested()) {
    if (waits[0].revents != 0) recheck_mounts();
    updater_.collect_changes(follows_ages);
    std::this_thread::sleep_for(kGatherEvents);
    // Other threads move the next age too, and a reload can bring the first, so no wait is long.
    const AgeLimits& ages = updater_.ages();
    std::chrono::nanoseconds next = 2s;
    if (follows_ages) {
      // A scan that is running may defer another.
      if (!updater_.is_idle()) next = kPollWhileScanning;
      next = std::min({next, ages.time_to_next(catalog_.source.now()),
                       updater_.get_next_deferred_due() - SteadyClock::now()});
    }
    ::poll(waits.data(), waits.size(), to_poll_timeout(next, ages.empty() ? 2s : 500ms));
  }
}

void Monitor::recheck_mounts() {
  catalog_.source.read_mounts();
  std::vector<MountEntry> mounts = read_mount_table();
  std::ranges::sort(mounts);
  std::vector<MountEntry> changed;
  std::ranges::set_symmetric_difference(mounts_, mounts, std::back_inserter(changed));
  mounts_ = std::move(mounts);

  for (const MountEntry& entry : changed) {
    if (path_below(entry.mountpoint, catalog_.source.path())) {
      updater_.recheck_later("", {});
    } else {
      recheck_path(entry.mountpoint, {});
    }
  }
}

void Monitor::recheck_path(const std::string& absolute, Hint hint) {
  if (const auto path = path_below(catalog_.source.path(), absolute)) {
    updater_.recheck_later(*path, hint);
  }
}

SteadyClock::duration Monitor::rescan_interval() const {
  const SteadyClock::duration rest = scan_took_.load() * kRestPerScan;
  if (chosen_interval_) return std::max<SteadyClock::duration>(rest, *chosen_interval_);
  const WatchHealth health = updater_.health();
  const bool may_heal = std::ranges::any_of(
      catalog_.index.read()->failures(), [](const auto& one) { return one.second.code != EACCES; });
  const bool lacks_events = health.unwatched > 0 || may_heal || updater_.has_untraced_write();
  return std::max<SteadyClock::duration>(
      rest, lacks_events ? kIntervalWithoutEvents : kIntervalWithEvents);
}

void Monitor::pace_rescans(const std::stop_token& stop) {
  const StopSignal stopped(stop);
  // A mapping from before the mount may have made the one store that moves a timestamp already.
  for (const std::string& file : find_writably_mapped_files()) {
    recheck_path(file, {.write = Write::kOngoing});
  }
  for (auto ended = SteadyClock::now(); !stop.stop_requested();) {
    if (updater_.is_idle()) watches_.release_unused();
    const auto now = SteadyClock::now();
    if (const auto remaining = ended + rescan_interval() - now; remaining > 0s) {
      // The interval can shrink, so no wait is long.
      pollfd wait = stopped.wait();
      ::poll(&wait, 1, to_poll_timeout(remaining, 1s));
      continue;
    }
    updater_.rescan(Patience::kPassOver);
    ended = SteadyClock::now();
    scan_took_ = ended - now;
  }
}

}  // namespace sievefs
