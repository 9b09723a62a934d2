#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sievefs {

// One entry of a POSIX ACL. `tag` is an ACL_ constant of <linux/posix_acl.h>.
struct AclEntry {
  uint16_t tag = 0;
  uint16_t permissions = 0;
  uint32_t id = 0;

  // Whether it names a user or group that has no id in the daemon's user namespace.
  bool is_unmapped() const;
};

// Decodes the value of an ACL extended attribute.
std::vector<AclEntry> parse_acl(std::string_view xattr_value);

// Encodes an ACL that grants `permissions` to `user` and has no other named entry. It grants nobody
// else more than `mode` and `entries` do. `entries` is empty for a file that has no ACL.
std::string make_single_user_acl(uint32_t mode, const std::vector<AclEntry>& entries, uid_t user,
                                 unsigned permissions);

}  // namespace sievefs
