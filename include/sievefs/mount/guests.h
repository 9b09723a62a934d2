#pragma once

#include <string_view>

#include "sievefs/mount/fuse.h"
#include "sievefs/source/file_stat.h"

namespace sievefs {

// Whether a mode, its owners and its ACL, which may be empty, certainly refuse the caller `access`:
// R_OK or X_OK. The kernel judges permissions, but may do so by attributes that a change has just
// outdated.
bool is_refused(fuse_req_t request, const FileStat& stat, std::string_view acl, unsigned access);

// Whether the mode and the ACL certainly grant `access` to the caller, ignoring its capabilities.
bool is_granted(fuse_req_t request, const FileStat& stat, std::string_view acl, unsigned access);

}  // namespace sievefs
