#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sievefs/index/catalog.h"
#include "sievefs/mount/reloader.h"
#include "sievefs/plan/plan.h"

namespace sievefs {

struct FirstPlan {
  std::shared_ptr<const Plan> plan;
  std::string failure;  // Why there is none.
};

struct MountEvents {
  Scanner::Progress progress;

  // The view answers.
  std::function<void(const Catalog&, const ScanSummary&, const FirstPlan&)> ready;

  // For a reload. Throws Error.
  std::function<MountSettings()> reread;

  bool wants_first_plan = true;

  // Called when the daemon stops serving, before it unmounts the view. `is_disconnected` is true if
  // the kernel has ended the connection, because of an unmount or an abort. May be empty.
  std::function<void(bool is_disconnected)> on_shutdown = {};
};

// Scans, mounts, and serves until the view is unmounted or SIGINT or SIGTERM comes. Then
// it ends the process. Throws Error if it cannot mount. There must be no other thread.
[[noreturn]] void serve_mount(const MountSettings& settings, const MountEvents& events);

}  // namespace sievefs
