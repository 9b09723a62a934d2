#include "sievefs/cache/listing_cache.h"

namespace sievefs {

ListingCache::Use ListingCache::open(NodeId directory) {
  const MutexLock lock(mutex_);
  State& state = states_[directory];
  if (state.outdated && state.users > 0) return Use::kBypass;
  ++state.users;
  state.refilling = state.outdated;
  return state.refilling ? Use::kRefill : Use::kKeep;
}

void ListingCache::close(NodeId directory, Use use) {
  const MutexLock lock(mutex_);
  const auto found = states_.find(directory);
  if (use == Use::kBypass || found == states_.end()) return;
  State& state = found->second;
  --state.users;
  // Only now is it certain that the opener has dropped the old copy.
  if (use == Use::kRefill && state.refilling) state.outdated = false;
}

void ListingCache::listing_changed(NodeId directory) {
  const MutexLock lock(mutex_);
  if (const auto found = states_.find(directory); found != states_.end()) {
    found->second.outdated = true;
    found->second.refilling = false;
  }
}

void ListingCache::node_removed(NodeId id, const FileStat& last) {
  if (!last.is_directory()) return;
  const MutexLock lock(mutex_);
  states_.erase(id);
}

}  // namespace sievefs
