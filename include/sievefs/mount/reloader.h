#pragma once

#include <functional>
#include <string>

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/mount_options.h"
#include "sievefs/splits/splits_directory.h"

namespace sievefs {

// All that the user has asked of a mount.
struct MountSettings {
  Selection selection;
  PlanOptions plan;
  MountOptions options;
};

// Puts new rules in force in a mount. Safe to share between threads.
class Reloader {
 public:
  struct Parts {
    Catalog& catalog;
    Updater& updater;
    const View& view;
    SplitsDirectory& splits;
    std::function<void()> flush;  // Returns once the kernel knows of all changes.
  };

  // To be made before the daemon leaves its working directory. `reread` reads the command line and
  // its files again, and throws Error.
  Reloader(Parts parts, MountSettings settings, std::function<MountSettings()> reread);

  // Returns once what is now rejected is gone. Throws Error, and the old rules then stay.
  void reload();

  // Why the latest try has failed, or nothing.
  std::string failure() const;

 private:
  void apply(MountSettings settings) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void note_failure(std::string failure);

  const Parts parts_;
  const std::function<MountSettings()> reread_;
  const std::string first_directory_;

  // Held for a whole reload, and so taken only by those who want another.
  Mutex mutex_;
  MountSettings settings_ ABSL_GUARDED_BY(mutex_);

  mutable Mutex failure_mutex_;
  std::string failure_ ABSL_GUARDED_BY(failure_mutex_);
};

}  // namespace sievefs
