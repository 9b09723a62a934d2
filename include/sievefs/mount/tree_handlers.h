#pragma once

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/acl_translator.h"
#include "sievefs/mount/mount_options.h"
#include "sievefs/mount/permission_check.h"
#include "sievefs/mount/splits_handlers.h"
#include "sievefs/view/view.h"

namespace sievefs {

// Translates the requests for the source's files and directories. Calls either reply or throw
// Error.
class TreeHandlers {
 public:
  TreeHandlers(const View& view, KernelCache& cache, SplitsHandlers& splits,
               const MountOptions& options, PermissionCheck permission_check);

  // Names and attributes.
  void lookup(fuse_req_t request, fuse_ino_t parent, const char* name);
  void getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void getxattr(fuse_req_t request, fuse_ino_t node, const char* name, size_t room);
  void listxattr(fuse_req_t request, fuse_ino_t node, size_t room);
  void access(fuse_req_t request, fuse_ino_t node,
              int wanted);  // Only if the kernel checks nothing.
  void readlink(fuse_req_t request, fuse_ino_t node);

  // Directories.
  void opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t cookie,
               fuse_file_info* info);
  void releasedir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);

  // Files.
  void open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset, fuse_file_info* info);
  void lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence, fuse_file_info* info);
  void release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);

 private:
  fuse_entry_param entry_of(const ViewNode& node) const;

  // Whether the kernel has let a guest through on permissions that no longer hold.
  bool has_lost_permission(fuse_req_t request, NodeId id, unsigned access);

  const View& view_;
  KernelCache& cache_;
  SplitsHandlers& splits_;
  const MountOptions& options_;
  std::optional<AclTranslator> acl_translator_;  // Empty unless the kernel enforces ACLs.

  // libfuse enforces allow_root only on some requests, and never on what the kernel has cached. So
  // the root is shown as the mounting user's alone, and the kernel lets nobody else but root in.
  const bool has_private_root_;
};

}  // namespace sievefs
