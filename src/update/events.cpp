#include "sievefs/update/events.h"

#include <absl/container/flat_hash_map.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <utility>

namespace sievefs {
namespace {

int queued_bytes(const WatchTable& watches) {
  int bytes = 0;
  return ::ioctl(watches.fd(), FIONREAD, &bytes) == 0 ? bytes : 0;
}

// Folds events into one entry for each name, so that a flood costs little more than reading it.
// Follows each write through the renames that come after it.
class NamedEntries {
 public:
  void note(const inotify_event& event) {
    Writes& writes = entries_[{event.wd, event.len == 0 ? "" : event.name}];
    if ((event.mask & (IN_MODIFY | IN_CLOSE_WRITE)) != 0) {
      writes.set((event.mask & IN_MODIFY) != 0 ? Write::kOngoing : Write::kFinished);
    }
    if ((event.mask & (IN_DELETE | IN_MOVE)) == 0) return;
    const Write leaving = std::exchange(writes.of_present_file, Write::kNone);
    if ((event.mask & IN_MOVED_FROM) != 0) {
      if (leaving != Write::kNone) moving_[event.cookie] = leaving;
      return;
    }
    lost_ |= leaving != Write::kNone;
    if (moving_.empty()) return;
    if (const auto arriving = moving_.extract(event.cookie)) writes.set(arriving.mapped());
  }

  void each(absl::FunctionRef<void(int watch, std::string_view name, Write write)> visit) const {
    for (const auto& [key, writes] : entries_) visit(key.first, key.second, writes.latest);
  }

  bool lost_a_write() const { return lost_ || !moving_.empty(); }

 private:
  struct Writes {
    Write latest = Write::kNone;  // Of any file that has had the name.
    Write of_present_file = Write::kNone;

    void set(Write write) { latest = of_present_file = write; }
  };

  absl::flat_hash_map<std::pair<int, std::string_view>, Writes> entries_;
  absl::flat_hash_map<uint32_t, Write> moving_;
  bool lost_ = false;
};

}  // namespace

bool has_events(const WatchTable& watches) { return queued_bytes(watches) > 0; }

EventBatch take_events(WatchTable& watches, const Index& index) {
  EventBatch batch;
  std::vector<char> bytes(queued_bytes(watches));
  const ssize_t length = bytes.empty() ? 0 : ::read(watches.fd(), bytes.data(), bytes.size());
  NamedEntries entries;
  std::vector<int> dropped_watches;
  for (ssize_t at = 0; at < length;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(&bytes[at]);
    at += static_cast<ssize_t>(sizeof event + event.len);
    entries.note(event);
    if ((event.mask & IN_IGNORED) != 0) dropped_watches.push_back(event.wd);
    if ((event.mask & IN_Q_OVERFLOW) != 0) batch.overflowed = true;
  }
  batch.has_untraced_write = entries.lost_a_write();

  absl::flat_hash_map<NodeId, Recheck> by_directory;
  entries.each([&](int watch, std::string_view name, Write write) {
    watches.find_concerned(watch, name, [&](NodeId directory, std::string_view concerned) {
      Recheck& recheck = by_directory.try_emplace(directory, "", Scope::kNames).first->second;
      recheck.add(concerned, {.write = write});
    });
  });
  for (const int watch : dropped_watches) watches.forget_watch(watch);
  for (auto& [directory, recheck] : by_directory) {
    const auto tree = index.read();
    if (!tree->contains(directory)) continue;
    recheck.path = tree->path(directory);
    batch.rechecks.push_back(std::move(recheck));
  }
  return batch;
}

}  // namespace sievefs
