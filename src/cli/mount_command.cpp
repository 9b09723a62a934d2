#include <spdlog/spdlog.h>

#include <filesystem>

#include "sievefs/base/escape.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/daemon.h"
#include "sievefs/cli/report.h"
#include "sievefs/cli/reread.h"
#include "sievefs/mount/mount.h"

namespace sievefs {

int run_mount(const Settings& settings) {
  const MountOptions& options = settings.mount;
  std::optional<Daemon> daemon;
  if (!options.foreground) daemon.emplace();
  ProgressLine progress;
  const auto ready = [&](const Catalog& catalog, const ScanSummary& summary,
                         const FirstPlan& first) {
    progress.clear();
    report_scan(catalog, summary, first.plan != nullptr);
    const auto splits = std::filesystem::path(options.mountpoint) / options.splits_dir;
    if (first.plan) {
      report_plan(*first.plan, summary, "; manifests in " + printable(splits.native()));
    } else {
      spdlog::error("the view is mounted, but there are no manifests in {}: {}",
                    printable(splits.native()), first.failure);
    }
    if (!daemon) return;
    daemon->detach();
    spdlog::info("showing '{}' at '{}'", printable(catalog.source.path()),
                 printable(options.mountpoint));
  };
  serve_mount(mount_settings_of(settings), {progress.counter(), ready, make_rereader(settings)});
}

}  // namespace sievefs
