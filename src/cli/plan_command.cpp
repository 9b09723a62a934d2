#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/cli/report.h"
#include "sievefs/plan/plan_json.h"
#include "sievefs/splits/export.h"

namespace sievefs {
namespace {

constexpr int kBarWidth = 24;

std::string size_bar(uint64_t bytes, uint64_t largest) {
  const auto filled =
      std::lround(kBarWidth * static_cast<double>(bytes) / static_cast<double>(largest));
  std::string bar;
  for (int i = 0; i < kBarWidth; ++i) bar += i < filled ? "█" : "·";
  return bar;
}

void write_table(const Plan& plan, Output& out) {
  if (plan.splits.empty()) return;
  size_t name_width = 0;
  uint64_t largest = 1;
  for (const auto& split : plan.splits) {
    name_width = std::max(name_width, split->name.size());
    largest = std::max(largest, split->bytes);
  }
  const auto has = [&](PathKey Packing::* key) {
    return std::ranges::any_of(
        plan.pools, [&](const PoolPacking& pool) { return (pool.packing.*key).is_set(); });
  };
  const bool has_groups = has(&Packing::group);
  const auto row = [&](std::string_view name, std::string_view groups, std::string_view files,
                       std::string_view size) {
    return fmt::format("{:{}}{}  {:>10}  {:>10}", name, name_width,
                       has_groups ? fmt::format("  {:>10}", groups) : "", files, size);
  };
  std::string titles = row("SPLIT", "GROUPS", "FILES", "SIZE");
  if (has(&Packing::partition)) {
    titles += std::string(out.is_terminal() ? kBarWidth + 4 : 2, ' ') + "PARTITION";
  }
  out.write(out.styled(Style::kBold, titles) + '\n');
  for (const auto& split : plan.splits) {
    out.write(row(split->name, format_count(split->groups), format_count(split->files),
                  format_size(split->bytes)));
    if (out.is_terminal()) {
      out.write("  " + out.styled(Style::kCyan, size_bar(split->bytes, largest)));
    }
    if (split->partition && !split->partition->empty()) {
      out.write("  " + printable(*split->partition));
    }
    if (split->hosts && !split->hosts->empty()) {
      out.write("  " + printable(absl::StrJoin(*split->hosts, ",")));
    }
    out.write("\n");
  }
}

}  // namespace

int run_plan(const Settings& settings) {
  const bool exports = !settings.output.empty();
  if (exports) check_export_target(settings.output);
  Catalog catalog(settings.selection, Catalog::Use::kOnce);
  const ScanSummary summary = scan_with_progress(catalog);
  SplitsDirectory splits(std::make_shared<Planner>(catalog, settings.plan), {});
  const std::shared_ptr<const Plan> plan = splits.current_plan();
  report_scan(catalog, summary, plan->is_whole);
  if (exports && !plan->is_whole) {
    throw Error(
        EACCES,
        "the plan would lack files, so none is written; mend or exclude what cannot be read");
  }
  if (exports) export_splits(splits, settings.output);

  Output out;
  if (settings.json) out.write(to_json(*plan));
  if (!settings.json && !exports) write_table(*plan, out);
  out.flush();
  report_plan(*plan, summary, exports ? "; manifests in " + printable(settings.output) : "");
  return plan->is_whole ? 0 : 1;
}

}  // namespace sievefs
