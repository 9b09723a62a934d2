#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/cli/report.h"

namespace sievefs {

int run_ls(const Settings& settings) {
  Catalog catalog(settings.selection, Catalog::Use::kNames);
  const ScanSummary summary = scan_with_progress(catalog);
  Output out;
  catalog.spare_names->for_each_path(
      catalog.index, [&](std::string_view path) { out.write_path(path, settings.null_ended); });
  out.flush();
  return report_scan(catalog, summary, false) ? 0 : 1;
}

}  // namespace sievefs
