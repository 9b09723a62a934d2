#include "sievefs/mount/permission_check.h"

#include <algorithm>
#include <fstream>

namespace sievefs {

bool is_in_first_user_namespace() {
  uint64_t inside = 0;
  uint64_t outside = 0;
  uint64_t count = 0;
  std::ifstream("/proc/self/uid_map") >> inside >> outside >> count;
  return count == UINT32_MAX;
}

PermissionCheck choose_permission_check(const MountOptions& options, const Source& source) {
  const bool is_shared = std::ranges::any_of(options.fuse_options, [](const std::string& option) {
    return option == "allow_other" || option == "allow_root";
  });
  const std::optional<OpenFile> root = source.open_for_metadata("");
  // In any other user namespace, the kernel shows ACLs only if it also enforces them.
  if (is_shared || !root || root->stat.uid == ::geteuid() || !is_in_first_user_namespace()) {
    return PermissionCheck::kModesAndAcls;
  }
  return ::geteuid() == 0 ? PermissionCheck::kModes : PermissionCheck::kSource;
}

}  // namespace sievefs
