#pragma once

#include <optional>
#include <string>

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/fuse.h"

namespace sievefs {

// Makes the kernel's permission check agree with the source where the kernel cannot evaluate the
// source's access ACL. That is the case if the ACL exceeds one page, if it names an id that is
// unmapped in the daemon's user namespace, or if access depends on an unmapped owning group. The
// kernel then gets an ACL that is computed for the caller, and that it must not cache.
class AclTranslator {
 public:
  AclTranslator(const View& view, KernelCache& cache);

  // Returns the access ACL with which to answer `request`. `acl` is the source's, if it has one.
  std::optional<std::string> translate_acl(fuse_req_t request, NodeId id,
                                           std::optional<std::string> acl) const;

 private:
  unsigned get_daemon_permissions(Caller caller, NodeId id) const;
  bool depends_on_unmapped_group(Caller caller, NodeId id) const;

  const View& view_;
  KernelCache& cache_;

  const std::optional<gid_t> overflow_gid_;  // Empty in the initial user namespace.
  const bool has_unmapped_group_;            // Whether the daemon is a member of such a group.
};

}  // namespace sievefs
