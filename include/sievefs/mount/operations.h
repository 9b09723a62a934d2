#pragma once

#include <mutex>

#include "sievefs/mount/control_handlers.h"
#include "sievefs/mount/fuse_kernel.h"
#include "sievefs/mount/lock_handlers.h"
#include "sievefs/mount/permission_check.h"
#include "sievefs/mount/splits_handlers.h"
#include "sievefs/mount/tree_handlers.h"

namespace sievefs {

// Everything that answers the kernel.
struct Handlers {
  Handlers(const ControlHandlers::Parts& given, FuseKernel& given_kernel, PermissionCheck check)
      : parts(given),
        kernel(given_kernel),
        permission_check(check),
        splits(given.splits, given_kernel),
        tree(given.view, given.cache, splits, given.options, check),
        locks(given.cache),
        control(given) {}

  const ControlHandlers::Parts parts;
  FuseKernel& kernel;
  const PermissionCheck permission_check;
  SplitsHandlers splits;
  TreeHandlers tree;
  LockHandlers locks;
  ControlHandlers control;
  bool may_skip_opens = false;  // Set by INIT, before any worker starts.
  std::once_flag first_open;    // Sets the next.
  bool skips_file_opens = false;
};

// Sends each request to its handler, and turns errors into replies. The session's user data must
// be a std::optional<Handlers>, filled before the first request is read.
const fuse_lowlevel_ops& operations();

}  // namespace sievefs
