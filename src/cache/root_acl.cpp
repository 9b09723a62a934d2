#include "sievefs/cache/root_acl.h"

namespace sievefs {

std::optional<std::string> RootAcl::get() {
  const std::optional<FileStat> settled = view_.settled_root();
  MutexLock lock(mutex_);
  if (settled && settled == valid_for_) return acl_;
  lock.unlock();
  const std::optional<OpenFile> root = view_.open_for_metadata(kRootNode);
  std::optional<std::string> acl = root ? root->file.read_xattr(kAccessAcl) : std::nullopt;
  lock.lock();
  if (root) {
    acl_ = std::move(acl);
    valid_for_ = settled;
  }
  return acl_;
}

}  // namespace sievefs
