#pragma once

#include <optional>
#include <string>

#include "sievefs/base/mutex.h"
#include "sievefs/view/view.h"

namespace sievefs {

inline constexpr const char* kAccessAcl = "system.posix_acl_access";

// Recent kernels never cache the root's ACL, and ask for it on each path that anyone but the root's
// owner takes. It is kept here, so that those paths cost no call to the source, and so that
// `sievefs status` gets in while the source is gone or stuck. Safe to share between threads.
class RootAcl {
 public:
  explicit RootAcl(const View& view) : view_(view) {}

  // Nothing if the root has none. Throws Error.
  std::optional<std::string> get();

 private:
  const View& view_;
  Mutex mutex_;
  std::optional<std::string> acl_ ABSL_GUARDED_BY(mutex_);
  std::optional<FileStat> valid_for_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
