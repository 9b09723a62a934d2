#include "sievefs/view/inode_mapper.h"

#include <xxhash.h>

#include "sievefs/source/source.h"

namespace sievefs {

uint64_t synthetic_inode(uint64_t family, uint64_t number) {
  // Real inode numbers rarely reach this bit, and programs that hold them signed stay positive.
  return XXH3_64bits_withSeed(&number, sizeof number, family) >> 2 | uint64_t{1} << 62;
}

InodeMapper::Mapping InodeMapper::get_mapping(const Tree& tree, NodeId id, uint64_t device) const {
  if (device == tree.stat(kRootNode).identity.device) return {device, std::nullopt};
  NodeId top = id;
  while (tree.stat(tree.parent(top)).identity.device == device) top = tree.parent(top);
  const std::string top_path = tree.path(top);
  std::optional<std::string> seed_path = source_.find_first_mountpoint(device, top_path);
  // A btrfs subvolume has its own device but is not in the mount table. Neither is the layer whose
  // device overlayfs can report for a file; the path of such a file would separate its hard links.
  if (!seed_path && tree.is_directory(top)) seed_path = top_path;
  const uint64_t seed = seed_path ? XXH3_64bits(seed_path->data(), seed_path->size()) : device;
  if (!tree.is_behind_link(id)) {
    const MutexLock lock(mutex_);
    last_seed_by_device_[device] = seed;
  }
  return {device, seed};
}

InodeMapper::Mapping InodeMapper::get_last_mapping(const Tree& tree, uint64_t device) const {
  if (device == tree.stat(kRootNode).identity.device) return {device, std::nullopt};
  const MutexLock lock(mutex_);
  const auto last = last_seed_by_device_.find(device);
  return {device, last == last_seed_by_device_.end() ? device : last->second};
}

}  // namespace sievefs
