#include "sievefs/mount/acl.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

namespace sievefs {
namespace {

constexpr auto kUndefinedId = static_cast<uint32_t>(ACL_UNDEFINED_ID);

}  // namespace

bool AclEntry::is_unmapped() const {
  return (tag == ACL_USER || tag == ACL_GROUP) && id == kUndefinedId;
}

std::vector<AclEntry> parse_acl(std::string_view xattr_value) {
  std::vector<AclEntry> entries;
  posix_acl_xattr_entry entry{};
  for (size_t offset = sizeof(posix_acl_xattr_header); offset + sizeof entry <= xattr_value.size();
       offset += sizeof entry) {
    xattr_value.copy(reinterpret_cast<char*>(&entry), sizeof entry, offset);
    entries.push_back({le16toh(entry.e_tag), le16toh(entry.e_perm), le32toh(entry.e_id)});
  }
  return entries;
}

std::string make_single_user_acl(uint32_t mode, const std::vector<AclEntry>& entries, uid_t user,
                                 unsigned permissions) {
  const unsigned mask = mode >> 3 & 7;
  unsigned group_permissions = mask;
  unsigned other_permissions = mode & 7;
  // Users whose entries are omitted fall back to the group or other entry, which must not widen
  // their access.
  for (const AclEntry& entry : entries) {
    if (entry.tag == ACL_USER || entry.tag == ACL_GROUP_OBJ) group_permissions &= entry.permissions;
    if (entry.tag == ACL_USER || entry.tag == ACL_GROUP) {
      other_permissions &= entry.permissions & mask;
    }
  }
  const posix_acl_xattr_header header{htole32(POSIX_ACL_XATTR_VERSION)};
  std::string value(reinterpret_cast<const char*>(&header), sizeof header);
  const auto append_entry = [&](uint16_t tag, uint16_t granted, uint32_t id) {
    const posix_acl_xattr_entry entry{htole16(tag), htole16(granted), htole32(id)};
    value.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  };
  append_entry(ACL_USER_OBJ, mode >> 6 & 7, kUndefinedId);
  append_entry(ACL_USER, permissions, user);
  append_entry(ACL_GROUP_OBJ, group_permissions, kUndefinedId);
  append_entry(ACL_MASK, mask | permissions, kUndefinedId);
  append_entry(ACL_OTHER, other_permissions, kUndefinedId);
  return value;
}

}  // namespace sievefs
