#include "sievefs/update/watch_table.h"

#include <sys/inotify.h>

#include "sievefs/base/files.h"

namespace sievefs {

WatchTable::WatchTable(const Source& source, Index& index)
    : source_(source), index_(index), inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  index_.write()->add_observer(this);
}

WatchTable::~WatchTable() { index_.write()->remove_observer(this); }

// Unlocks meanwhile, since the kernel asks the source for permission.
int WatchTable::add_watch(const SourceFile& directory, bool wants_writes) {
  uint32_t events = IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK | IN_MASK_ADD;
  if (wants_writes) events |= IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF;
  const std::string path = path_of_descriptor(directory.descriptor());
  ++being_added_;
  mutex_.unlock();
  const int watch = ::inotify_add_watch(inotify_.get(), path.c_str(), events);
  mutex_.lock();
  --being_added_;
  return watch;
}

bool WatchTable::watch_directory(NodeId id, const OpenFile& directory) {
  const FileIdentity& identity = directory.stat.identity;
  const bool is_remote = source_.traits(directory.file, identity.device).is_remote;
  const MutexLock lock(mutex_);
  if (const auto known = watch_of_.find(id); known != watch_of_.end()) {
    if (known->second.directory == identity) return false;
    remote_.erase(id);
  }
  if (is_remote) remote_.try_emplace(id);
  const int watch = add_watch(directory.file, true);
  unwatch(id);
  if (watch < 0) {
    unwatched_.insert(id);
    return false;
  }
  unwatched_.erase(id);
  watch_of_[id] = {watch, identity};
  watches_[watch].directories.push_back(id);
  return true;
}

void WatchTable::unwatch(NodeId id) {
  const auto known = watch_of_.extract(id);
  if (!known) return;
  std::erase(watches_[known.mapped().watch].directories, id);
  maybe_unused_.push_back(known.mapped().watch);
}

void WatchTable::watch_for_link(const Place& link, const SourceFile& directory,
                                std::string_view name, bool wants_writes) {
  const bool is_source = link == kSourcePlace;
  const bool is_remote =
      !is_source &&
      source_.traits(directory, directory.stat(Freshness::kCached).identity.device).is_remote;
  const MutexLock lock(mutex_);
  const int watch = add_watch(directory, wants_writes);
  // A link that events cannot keep right needs rescans, as a remote directory does.
  if (is_remote || (watch < 0 && !is_source)) remote_.try_emplace(link.first);
  if (watch < 0) return;
  watches_[watch].links[std::string(name)].insert(link);
  steps_of_[link.first][link.second].emplace_back(watch, name);
}

void WatchTable::forget_steps(const Place& link, const std::vector<Step>& steps) {
  for (const auto& [watch, name] : steps) {
    auto& links = watches_[watch].links;
    links[name].erase(link);
    if (links[name].empty()) links.erase(name);
    maybe_unused_.push_back(watch);
  }
}

void WatchTable::forget_link(const Place& link) {
  const MutexLock lock(mutex_);
  const auto links = steps_of_.find(link.first);
  if (links == steps_of_.end()) return;
  if (const auto steps = links->second.extract(link.second)) forget_steps(link, steps.mapped());
}

void WatchTable::forget_directory(NodeId id) {
  const MutexLock lock(mutex_);
  unwatched_.erase(id);
  remote_.erase(id);
  unwatch(id);
  if (const auto links = steps_of_.extract(id)) {
    for (const auto& [name, steps] : links.mapped()) forget_steps({id, name}, steps);
  }
}

void WatchTable::node_removed(NodeId id, const FileStat& last) {
  if (last.is_directory()) forget_directory(id);
}

void WatchTable::release_unused() {
  while (true) {
    const MutexLock lock(mutex_);
    // The kernel may just have given an unused watch's number to someone who is adding it again.
    if (maybe_unused_.empty() || being_added_ > 0) return;
    const auto watch = watches_.find(maybe_unused_.back());
    maybe_unused_.pop_back();
    if (watch != watches_.end() && watch->second.directories.empty() &&
        watch->second.links.empty()) {
      ::inotify_rm_watch(inotify_.get(), watch->first);
      watches_.erase(watch);
    }
  }
}

void WatchTable::forget_watch(int watch) {
  const MutexLock lock(mutex_);
  const auto dropped = watches_.extract(watch);
  if (!dropped) return;
  for (const NodeId id : dropped.mapped().directories) {
    watch_of_.erase(id);
    unwatched_.insert(id);
  }
}

void WatchTable::find_concerned(int watch, std::string_view name,
                                absl::FunctionRef<void(NodeId, std::string_view)> visit) const {
  const MutexLock lock(mutex_);
  const auto found = watches_.find(watch);
  if (found == watches_.end()) return;
  for (const NodeId id : found->second.directories) visit(id, name);
  const auto links = found->second.links.find(absl::string_view(name.data(), name.size()));
  if (links == found->second.links.end()) return;
  for (const auto& [directory, link] : links->second) visit(directory, link);
}

WatchHealth WatchTable::health() const {
  const MutexLock lock(mutex_);
  return {watch_of_.size(), unwatched_.size(), remote_.size()};
}

bool WatchTable::is_unwatched(NodeId id) const {
  const MutexLock lock(mutex_);
  return unwatched_.contains(id);
}

bool WatchTable::is_remote(NodeId id) const {
  const MutexLock lock(mutex_);
  return remote_.contains(id);
}

void WatchTable::note_listing(NodeId id, SteadyClock::time_point began, const FileStat& stat,
                              bool serves_plans) {
  const MutexLock lock(mutex_);
  const auto known = remote_.find(id);
  if (known == remote_.end()) return;
  RemoteListing& last = known->second;
  if (last.began < began) last = {began, stat.mtime, stat.ctime, last.began_for_plans};
  if (serves_plans) last.began_for_plans = std::max(last.began_for_plans, began);
}

std::optional<RemoteListing> WatchTable::remote_listing(NodeId id) const {
  const MutexLock lock(mutex_);
  const auto known = remote_.find(id);
  return known == remote_.end() ? std::nullopt : std::optional(known->second);
}

std::vector<NodeId> WatchTable::find_listed_for_plans_before(SteadyClock::time_point time) const {
  std::vector<NodeId> old;
  const MutexLock lock(mutex_);
  for (const auto& [id, listing] : remote_) {
    if (listing.began_for_plans < time) old.push_back(id);
  }
  return old;
}

}  // namespace sievefs
