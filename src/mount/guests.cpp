#include "sievefs/mount/guests.h"

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "sievefs/mount/acl.h"

namespace sievefs {
namespace {

bool overrides_modes(fuse_req_t request) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, caller_of(request)};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (header.pid == 0 || ::syscall(SYS_capget, &header, sets.data()) != 0) {
    return fuse_req_ctx(request)->uid == 0;
  }
  return (sets[0].effective & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)) != 0;
}

// Nothing if they cannot be seen.
std::optional<std::vector<gid_t>> groups_of(fuse_req_t request) {
  std::vector<gid_t> groups(256);
  int count = fuse_req_getgroups(request, static_cast<int>(groups.size()), groups.data());
  if (count > std::ssize(groups)) {
    groups.resize(count);
    count = fuse_req_getgroups(request, count, groups.data());
  }
  if (count < 0 || count > std::ssize(groups)) return std::nullopt;
  groups.resize(count);
  groups.push_back(fuse_req_ctx(request)->gid);
  return groups;
}

struct Grant {
  bool is_for_group = false;
  uint32_t id = 0;
  unsigned permissions = 0;
  bool is_unmapped = false;
};

// What is granted to named users and to groups. With an ACL, the mode's group bits are its mask.
std::vector<Grant> grants_of(const FileStat& stat, std::string_view acl) {
  const unsigned mask = stat.mode >> 3 & 7;
  if (acl.empty() || mask == 0) return {{true, stat.gid, mask}};
  std::vector<Grant> grants;
  for (const AclEntry& entry : parse_acl(acl)) {
    if (entry.tag != ACL_USER && entry.tag != ACL_GROUP_OBJ && entry.tag != ACL_GROUP) continue;
    grants.push_back({entry.tag != ACL_USER, entry.tag == ACL_GROUP_OBJ ? stat.gid : entry.id,
                      entry.permissions & mask, entry.is_unmapped()});
  }
  return grants;
}

// Evaluates the mode and the ACL for the caller. Returns nothing if the result depends on a group
// membership that cannot be determined.
std::optional<bool> evaluate_access(fuse_req_t request, const FileStat& stat, std::string_view acl,
                                    unsigned access) {
  const uid_t user = fuse_req_ctx(request)->uid;
  if (user == stat.uid) return (stat.mode >> 6 & access) != 0;
  const std::vector<Grant> grants = grants_of(stat, acl);
  const auto allows = [&](const Grant& grant) { return (grant.permissions & access) != 0; };
  for (const Grant& grant : grants) {
    if (!grant.is_for_group && grant.id == user) return allows(grant);
  }
  const bool allows_others = (stat.mode & access) != 0;
  if (allows_others && std::ranges::all_of(grants, allows)) return true;

  const auto groups = groups_of(request);
  bool is_in_a_group = false;
  bool may_be_granted = false;
  bool may_be_denied = false;
  for (const Grant& grant : grants) {
    if (!grant.is_for_group) continue;
    if (!groups || grant.is_unmapped) {
      (allows(grant) ? may_be_granted : may_be_denied) = true;
    } else if (std::ranges::contains(*groups, grant.id)) {
      if (allows(grant)) return true;
      is_in_a_group = true;
    }
  }
  const bool is_allowed = allows_others && !is_in_a_group;
  if (is_allowed ? may_be_denied : may_be_granted) return std::nullopt;
  return is_allowed;
}

}  // namespace

bool is_refused(fuse_req_t request, const FileStat& stat, std::string_view acl, unsigned access) {
  return !evaluate_access(request, stat, acl, access).value_or(true) && !overrides_modes(request);
}

bool is_granted(fuse_req_t request, const FileStat& stat, std::string_view acl, unsigned access) {
  return evaluate_access(request, stat, acl, access).value_or(false);
}

}  // namespace sievefs
