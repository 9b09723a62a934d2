#include "sievefs/cache/prefetcher.h"

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/cache/push.h"

namespace sievefs {
namespace {

constexpr size_t kNear = 4;  // A walk may skip this many files, or take them out of order.
constexpr ptrdiff_t kLead = 8;
constexpr size_t kFirstWindow = 8;
constexpr size_t kGrowth = 4;
constexpr size_t kLargestWindow = 512;
constexpr uint64_t kWindowBytes = 4 << 20;
constexpr size_t kMostWalks = 1024;
constexpr size_t kMostWindows = 16;
constexpr size_t kReadsInFlight = 32;

// The small, visible files on one side of a slot, nearest first.
struct Neighbours {
  std::deque<NodeId> files;
  bool reached_end = true;
};

Neighbours find_neighbours(const Tree& tree, NodeId directory, Slot from, bool forward,
                           size_t count) {
  constexpr size_t kMostVisits = 8192;
  Neighbours found;
  uint64_t bytes = 0;
  size_t visits = 0;
  const auto visit = [&](NodeId id) {
    found.reached_end =
        found.files.size() < count && bytes < kWindowBytes && ++visits < kMostVisits;
    if (!found.reached_end || !tree.is_visible(id) || tree.kind(id) != NodeKind::kFile) {
      return found.reached_end;
    }
    if (const uint64_t size = tree.stat(id).size; size > 0 && size <= kSmallFile) {
      found.files.push_back(id);
      bytes += size;
    }
    return true;
  };
  forward ? tree.each_child_after(directory, from, visit)
          : tree.each_child_before(directory, from, visit);
  return found;
}

}  // namespace

Prefetcher::Prefetcher(const View& view, const Index& index, OpenFiles& files)
    : view_(view), index_(index), files_(files), thread_([this] { run(); }) {}

Prefetcher::~Prefetcher() {
  MutexLock lock(mutex_);
  is_ending_ = true;
  lock.unlock();
  has_work_.notify_one();
  thread_.join();
}

void Prefetcher::note_miss(NodeId id) {
  const MutexLock lock(mutex_);
  give_way(id);
  Files files = plan_window(id);
  if (files.empty()) return;
  if (windows_.size() == kMostWindows) windows_.pop_front();
  windows_.push_back(std::move(files));
  is_busy_ = true;
  has_work_.notify_one();
}

void Prefetcher::push_next(NodeId opened, bool was_cached) noexcept try {
  const bool is_walking = expected_ == opened;
  if (!view_.is_live() || (was_cached && !is_walking)) return;
  Files next;
  if (const auto tree = index_.read(); tree->contains(opened)) {
    next = find_neighbours(*tree, tree->parent(opened), slot_of(opened), true, 1).files;
  }
  expected_ = next.empty() ? kNoNode : next.front();
  if (const auto pending = is_walking && !next.empty() ? open(next.front()) : std::nullopt) {
    push(*pending, false);
  }
} catch (const std::exception&) {
  expected_ = kNoNode;  // The request is answered, and must not be failed now.
}

Prefetcher::Files Prefetcher::plan_window(NodeId id) {
  const auto tree = index_.read();
  if (!tree->contains(id) || tree->stat(id).size > kSmallFile) return {};
  const NodeId directory = tree->parent(id);
  const Slot slot = slot_of(id);
  const auto is_near = [&](Slot from, bool forward) {
    const Files near = find_neighbours(*tree, directory, from, forward, kNear).files;
    return std::ranges::contains(near, id);
  };

  if (walks_.size() == kMostWalks) walks_.clear();
  const auto [found, is_new] = walks_.try_emplace(directory);
  Walk& walk = found->second;
  if (!is_new && walk.low <= slot && slot <= walk.high) return {};
  bool forward = slot > walk.high;
  if (!is_new && is_near(forward ? walk.high : walk.low, forward)) {
    walk.window = std::clamp(walk.window * kGrowth, kFirstWindow, kLargestWindow);
  } else {
    // A walk that ran off one directory carries on at an end of another.
    forward = is_near(0, true);
    const bool carries_on = finished_window_ > 0 && (forward || is_near(~Slot{0}, false));
    walk = {slot, slot, carries_on ? std::exchange(finished_window_, finished_window_ / 2) : 0};
    if (!carries_on) return {};
  }

  Neighbours next = find_neighbours(*tree, directory, slot, forward, walk.window);
  if (next.reached_end) finished_window_ = std::min(walk.window * 2, kLargestWindow);
  (forward ? walk.high : walk.low) = next.files.empty() ? slot : slot_of(next.files.back());
  return std::move(next.files);
}

// A reader has overtaken us. Racing it for the next few files would only read them twice.
void Prefetcher::give_way(NodeId id) {
  for (Files& window : windows_) {
    const auto missed = std::ranges::find(window, id);
    if (missed != window.end()) {
      window.erase(window.begin(), missed + std::min(kLead, window.end() - missed));
    }
  }
}

// kNoNode if there is no work; nothing once it is time to end.
std::optional<NodeId> Prefetcher::take_next(bool may_wait) {
  const MutexLock lock(mutex_);
  while (!is_ending_) {
    while (!windows_.empty() && windows_.front().empty()) windows_.pop_front();
    is_busy_ = !windows_.empty();
    if (is_busy_) {
      const NodeId id = windows_.front().front();
      windows_.front().pop_front();
      return id;
    }
    if (!may_wait) return kNoNode;
    has_work_.wait(mutex_);
  }
  return std::nullopt;
}

// Here and in push(), a fault is left for the file's reader to meet and report.
std::optional<Prefetcher::Pending> Prefetcher::open(NodeId id) const try {
  std::optional<OpenFile> opened = files_.is_trusted(id) ? std::nullopt : view_.open_path_of(id);
  if (!opened) return std::nullopt;
  return Pending{id, std::move(*opened)};
} catch (const Error&) {
  return std::nullopt;
}

// False if it would have had to wait for the disk.
bool Prefetcher::push(const Pending& pending, bool may_wait) const {
  OpenFiles::Use use;
  uint64_t as_of = 0;
  view_.with_file(pending.id, pending.opened.stat, [&](const View::FileState& state) {
    if (!state.is_at_rest || state.size > kSmallFile) return;
    use = files_.use(pending.id, state.size);
    as_of = use.pages().changes();
  });
  // The pages of a file that is open in a live view are its readers' business.
  if (!use || use.pages().file()) return true;
  const SourceFile& file = pending.opened.file;
  return push_file(files_, use, as_of, file, pending.opened.stat.size, may_wait) != Pushed::kCold;
}

void Prefetcher::run() {
  std::deque<Pending> reading;  // From a cold disk, many at once.
  while (const std::optional<NodeId> id = take_next(reading.empty())) {
    if (auto next = id == kNoNode ? std::nullopt : open(*id)) {
      const bool pushes = !view_.is_live();
      if (pushes && reading.empty() && push(*next, false)) continue;
      next->opened.file.prefetch();
      if (pushes) reading.push_back(std::move(*next));
    }
    if (!reading.empty() && (id == kNoNode || reading.size() == kReadsInFlight)) {
      push(reading.front(), true);
      reading.pop_front();
    }
  }
}

}  // namespace sievefs
