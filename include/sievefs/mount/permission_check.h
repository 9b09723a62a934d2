#pragma once

#include "sievefs/mount/mount_options.h"
#include "sievefs/source/source.h"

namespace sievefs {

// Who decides what a caller may do.
//
// Recent kernels never cache the ACL of a view's root. If they heed ACLs, anyone but that
// directory's owner therefore pays a round trip for each path. A view that only one user can enter
// can do without.
enum class PermissionCheck : uint8_t {
  kModesAndAcls,  // The kernel.
  kModes,         // The kernel, for root, whom no ACL could stop.
  kSource,        // The daemon has the rights of its only user, and so meets each refusal itself.
};

bool is_in_first_user_namespace();

PermissionCheck choose_permission_check(const MountOptions& options, const Source& source);

}  // namespace sievefs
