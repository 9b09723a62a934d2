#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/control.h"
#include "sievefs/mount/fuse.h"
#include "sievefs/mount/mount_options.h"
#include "sievefs/mount/recent_errors.h"
#include "sievefs/mount/reloader.h"
#include "sievefs/splits/splits_directory.h"
#include "sievefs/update/monitor.h"

namespace sievefs {

// Answers the commands that ask a mount: `status`, `sync`, `reload` and `explain`. Calls either
// reply or throw Error.
class ControlHandlers {
 public:
  struct Parts {
    const MountOptions& options;
    const Catalog& catalog;
    const View& view;
    Updater& updater;
    const Monitor* monitor;  // Null unless the view is live.
    SplitsDirectory& splits;
    KernelCache& cache;
    RecentErrors& errors;
    Reloader& reloader;
    std::function<void()> flush;  // Returns once the kernel knows of all earlier changes.
  };

  explicit ControlHandlers(const Parts& parts) : parts_(parts) {}

  void ioctl(fuse_req_t request, fuse_ino_t node, unsigned command, std::string_view input);

  // Empty unless the view holds an entry that the splits directory hides.
  std::string describe_clash() const;

 private:
  std::vector<std::string> find_problems(bool has_unreadable) const;
  std::string make_status() const;
  std::string answer(unsigned command, const std::string& question) const;
  void send_page(fuse_req_t request, unsigned command, ControlPage page);
  bool sync() const;

  const Parts parts_;
  Mutex mutex_;
  // Those that are still being fetched.
  absl::flat_hash_map<pid_t, std::string> answers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
