#include "sievefs/mount/acl_translator.h"

#include <sys/syscall.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "sievefs/cache/page_size.h"
#include "sievefs/mount/acl.h"
#include "sievefs/mount/guests.h"
#include "sievefs/mount/permission_check.h"

namespace sievefs {
namespace {

// Returns the id that stands for every unmapped group, or nothing if all groups are mapped.
std::optional<gid_t> read_overflow_gid() {
  if (is_in_first_user_namespace()) return std::nullopt;
  gid_t overflow_gid = 65534;
  std::ifstream("/proc/sys/kernel/overflowgid") >> overflow_gid;
  return overflow_gid;
}

bool is_daemon_in_group(gid_t gid) {
  std::vector<gid_t> groups(std::max(::getgroups(0, nullptr), 0));
  groups.resize(std::max(::getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return std::ranges::contains(groups, gid);
}

// The kernel sends the same request for a permission check as for getxattr. This returns false if
// the daemon may not inspect `caller`.
bool is_calling_getxattr(Caller caller) {
  constexpr int kMaxAttempts = 1000;
  constexpr int kSysGetxattrat = 464;
  std::string number = "running";  // The file says this until the caller has gone to sleep.
  for (int attempt = 0; attempt < kMaxAttempts && number == "running"; ++attempt) {
    if (attempt > 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (!(std::ifstream("/proc/" + std::to_string(caller) + "/syscall") >> number)) return false;
  }
  return std::ranges::any_of(std::array{SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, kSysGetxattrat},
                             [&](int candidate) { return number == std::to_string(candidate); });
}

}  // namespace

AclTranslator::AclTranslator(const View& view, KernelCache& cache)
    : view_(view),
      cache_(cache),
      overflow_gid_(read_overflow_gid()),
      has_unmapped_group_(overflow_gid_ && is_daemon_in_group(*overflow_gid_)) {}

unsigned AclTranslator::get_daemon_permissions(Caller caller, NodeId id) const {
  return (cache_.allows(caller, id, R_OK) ? R_OK : 0) |
         (cache_.allows(caller, id, X_OK) ? X_OK : 0);
}

// The kernel treats nobody as a member of an unmapped group, but the source knows the real ids.
bool AclTranslator::depends_on_unmapped_group(Caller caller, NodeId id) const {
  const std::optional<ViewNode> node = has_unmapped_group_ ? view_.describe(id) : std::nullopt;
  if (!node || node->attributes.st_gid != overflow_gid_) return false;
  const mode_t mode = node->attributes.st_mode;
  const unsigned group_only_permissions = mode >> 3 & ~mode & (R_OK | X_OK);
  return group_only_permissions != 0 &&
         (get_daemon_permissions(caller, id) & group_only_permissions) != 0;
}

std::optional<std::string> AclTranslator::translate_acl(fuse_req_t request, NodeId id,
                                                        std::optional<std::string> acl) const {
  const Caller caller = caller_of(request);
  const std::string value = acl.value_or("");
  const std::vector<AclEntry> entries = parse_acl(value);
  const bool is_too_large = value.size() > page_size();
  if (!is_too_large && std::ranges::none_of(entries, &AclEntry::is_unmapped) &&
      !depends_on_unmapped_group(caller, id)) {
    return acl;
  }

  const struct stat attributes = cache_.describe(caller, id).attributes;
  FileStat stat;
  stat.mode = attributes.st_mode;
  stat.uid = attributes.st_uid;
  // A caller who is in one unmapped group must not pass for a member of another.
  stat.gid = attributes.st_gid == overflow_gid_ ? UINT32_MAX : attributes.st_gid;
  // The kernel caches the reply unless the node was invalidated while the request was pending.
  cache_.invalidate_attributes(id);

  // A program that asks for the ACL gets the source's, or the kernel's error, never a substitute.
  // But a getxattr of any path below a directory also checks that directory, and unmapped groups
  // are too common to fail those calls.
  const uid_t user = fuse_req_ctx(request)->uid;
  if ((is_too_large || !stat.is_directory()) && is_calling_getxattr(caller)) return acl;

  // The source can evaluate even unmapped ids, but only for the daemon's own credentials.
  unsigned permissions = 0;
  if (!is_too_large && is_from_owner(request)) {
    permissions = get_daemon_permissions(caller, id);
  } else {
    for (const unsigned access : {R_OK, X_OK}) {
      if (is_granted(request, stat, value, access)) permissions |= access;
    }
  }
  return make_single_user_acl(stat.mode, entries, user, permissions);
}

}  // namespace sievefs
