#include "sievefs/view/file_locks.h"

#include <vector>

namespace sievefs {

std::shared_ptr<const SourceFile> FileLocks::file_of(const Owner& owner, const SourceFile& file) {
  std::shared_ptr<const SourceFile> reopened;
  while (true) {
    {
      const MutexLock lock(mutex_);
      Held& held = nodes_[owner.node][owner.id];
      is_empty_ = false;
      // The release of an earlier handle can come after its owner has locked through a new one.
      held.handle = owner.handle;
      if (!held.file) held.file = reopened;
      if (held.file) return held.file;
    }
    reopened = std::make_shared<const SourceFile>(file.reopen());
  }
}

bool FileLocks::try_lock_whole(const Owner& owner, const SourceFile& file, int flock_operation) {
  return file_of(owner, file)->try_lock_whole(flock_operation);
}

bool FileLocks::try_lock_range(const Owner& owner, const SourceFile& file,
                               const struct flock& range) {
  return file_of(owner, file)->try_lock_range(range);
}

struct flock FileLocks::find_conflict(const Owner& owner, const SourceFile& file,
                                      const struct flock& range) {
  MutexLock lock(mutex_);
  std::shared_ptr<const SourceFile> own;
  if (const auto owners = nodes_.find(owner.node); owners != nodes_.end()) {
    const auto held = owners->second.find(owner.id);
    if (held != owners->second.end()) own = held->second.file;
  }
  lock.unlock();
  return (own ? *own : file).find_conflict(range);
}

void FileLocks::release(uint64_t node, uint64_t handle) {
  if (is_empty_) return;
  std::vector<std::shared_ptr<const SourceFile>> closing;  // Outlives the lock.
  const MutexLock lock(mutex_);
  const auto owners = nodes_.find(node);
  if (owners == nodes_.end()) return;
  absl::erase_if(owners->second, [&](const auto& entry) {
    if (entry.second.handle == handle) closing.push_back(entry.second.file);
    return entry.second.handle == handle;
  });
  if (owners->second.empty()) nodes_.erase(owners);
  is_empty_ = nodes_.empty();
}

}  // namespace sievefs
