#include "sievefs/cache/remote_prefetcher.h"

#include <algorithm>
#include <thread>

namespace sievefs {
namespace {

constexpr size_t kMostOrders = 256;  // Each can hold a descriptor.
constexpr size_t kMostLead = 64;
constexpr size_t kLeadPerFile = 2;
constexpr size_t kKeptBehind = 8;
constexpr size_t kMostMisses = 32;
constexpr int kNear = 2;  // A walk is known even if it takes every other file.
constexpr uint64_t kLargestToReadAhead = 1 << 20;

// The file that a depth-first walk meets next. kNoNode if there is none nearby.
NodeId next_file(const Tree& tree, NodeId from, bool is_forward, bool skips_empty) {
  if (!tree.contains(from)) return kNoNode;
  NodeId directory = tree.parent(from);
  Slot slot = slot_of(from);
  for (int visits_left = 4096; visits_left-- > 0;) {
    NodeId next = kNoNode;
    const auto visit = [&](NodeId id) {
      const bool is_read =
          tree.kind(id) == NodeKind::kFile && (!skips_empty || tree.stat(id).size > 0);
      if (tree.is_visible(id) && (is_read || tree.is_directory(id))) next = id;
      return next == kNoNode && visits_left-- > 0;
    };
    is_forward ? tree.each_child_after(directory, slot, visit)
               : tree.each_child_before(directory, slot, visit);
    if (next == kNoNode) {
      if (directory == kRootNode) break;
      slot = slot_of(std::exchange(directory, tree.parent(directory)));
    } else if (tree.is_directory(next)) {
      directory = next;
      slot = is_forward ? 0 : ~Slot{0};
    } else {
      return next;
    }
  }
  return kNoNode;
}

}  // namespace

RemotePrefetcher::FilePtr RemotePrefetcher::find(NodeId id) {
  Dropped dropped;
  MutexLock lock(mutex_);
  std::shared_ptr<Errand<FilePtr>> errand;
  if (const auto found = orders_.find(id); found != orders_.end()) {
    found->second.used_at = SteadyClock::now();
    errand = found->second.errand;
    if (const auto walk = std::exchange(found->second.walk, nullptr)) advance(walk, id, dropped);
  } else {
    if (!view_.is_live()) errand = add(id, kSmallFile).errand;
    note_miss(id, dropped);
  }
  lock.unlock();
  return errand ? errand->result() : nullptr;
}

// A walk begins with two misses that are neighbours.
void RemotePrefetcher::note_miss(NodeId id, Dropped& dropped) {
  const SteadyClock::time_point now = SteadyClock::now();
  const auto comes_after_miss = [&](bool is_forward) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto tree = index_.read();
    NodeId before = id;
    for (int steps = 0; steps < kNear && before != kNoNode; ++steps) {
      before = next_file(*tree, before, !is_forward, !view_.is_live());
      for (const auto& [missed, time] : misses_) {
        if (missed == before && now - time < Fetcher::kShelfLife) return true;
      }
    }
    return false;
  };
  for (const bool is_forward : {true, false}) {
    if (!comes_after_miss(is_forward)) continue;
    advance(std::make_shared<Walk>(Walk{is_forward, id, {id}, 0}), id, dropped);
    break;
  }
  misses_.emplace_back(id, now);
  if (misses_.size() <= kMostMisses) return;
  const auto oldest = orders_.find(misses_.front().first);
  if (oldest != orders_.end() && !oldest->second.walk) drop(oldest->first, dropped);
  misses_.pop_front();
}

void RemotePrefetcher::advance(const std::shared_ptr<Walk>& walk, NodeId reached,
                               Dropped& dropped) {
  std::deque<NodeId>& files = walk->files;
  size_t behind = std::ranges::find(files, reached) - files.begin();
  for (; behind > kKeptBehind; --behind, files.pop_front()) drop(files.front(), dropped);
  // Walks that have a long lead give way when there are many.
  const bool is_crowded = orders_.size() > kMostOrders * 3 / 4;
  walk->lead = is_crowded ? std::max(walk->lead, kLeadPerFile + 1) - 1
                          : std::min(walk->lead + kLeadPerFile, kMostLead);
  while (files.size() <= behind + walk->lead && orders_.size() < kMostOrders) {
    const NodeId next = next_file(*index_.read(), walk->last, walk->is_forward, !view_.is_live());
    if (next == kNoNode || orders_.contains(next) || !view_.is_remote(next)) return;
    files.push_back(walk->last = next);
    Order& order = add(next, kLargestToReadAhead);
    order.walk = walk;
    source_.fetcher().order(order.errand);
  }
}

RemotePrefetcher::Order& RemotePrefetcher::add(NodeId id, uint64_t largest_to_read) {
  const auto work = [this, id, largest_to_read] { return fetch(id, largest_to_read); };
  return orders_[id] = {std::make_shared<Errand<FilePtr>>(work), nullptr, SteadyClock::now()};
}

void RemotePrefetcher::drop(NodeId id, Dropped& dropped) {
  if (auto order = orders_.extract(id)) dropped.push_back(std::move(order.mapped()));
}

RemotePrefetcher::FilePtr RemotePrefetcher::fetch(NodeId id, uint64_t largest_to_read) const {
  const SteadyClock::time_point began = SteadyClock::now();
  std::optional<OpenFile> opened = view_.open_path_of(id, Freshness::kUsual);
  if (!opened) return nullptr;
  bool is_at_rest = false;
  view_.with_file(id, opened->stat,
                  [&](const View::FileState& state) { is_at_rest = state.is_at_rest; });
  if (!is_at_rest) return nullptr;

  auto fetched = std::make_shared<File>();
  fetched->stat = opened->stat;
  const uint64_t size = opened->stat.size;
  if (size <= largest_to_read && !files_.is_trusted(id)) {
    fetched->share = source_.fetcher().reserve(size);
  }
  if (fetched->share && opened->file.read(0, fetched->bytes.emplace(size, '\0')) < size) {
    return nullptr;
  }
  if (view_.is_live() || !fetched->bytes) {
    fetched->file = std::make_shared<const SourceFile>(std::move(opened->file));
  }
  source_.fetcher().note_fetch(began);
  return fetched;
}

void RemotePrefetcher::forget(NodeId id) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  drop(id, dropped);
}

void RemotePrefetcher::drop_unused_since(SteadyClock::time_point time) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  std::vector<NodeId> unused;
  for (const auto& [id, order] : orders_) {
    if (order.used_at < time) unused.push_back(id);
  }
  for (const NodeId id : unused) drop(id, dropped);
}

void RemotePrefetcher::stop() {
  drop_unused_since(SteadyClock::time_point::max());
  while (source_.fetcher().is_busy()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace sievefs
