#include "sievefs/cli/report.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iostream>

#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Empty if no link is hidden for its target's sake.
std::string describe_hidden_links(const Tree& tree) {
  std::vector<std::string> paths;
  tree.each_link([&](NodeId id, const Link& link) {
    if (!tree.is_visible(id) && (link.exposes_source || tree.finding(id).accepted)) {
      paths.push_back(tree.path(id));
    }
  });
  if (paths.empty()) return {};
  return fmt::format(
      "the view lacks {}, such as '.{}', through which hidden files could be reached; --follow "
      "would show copies",
      format_count(paths.size(), "symlink"), printable(std::ranges::min(paths)));
}

std::string describe_nothing(const ScanSummary& summary) {
  const auto most = std::ranges::max_element(summary.rejections, {}, [](const auto& entry) {
    return std::pair(entry.second.count, ~entry.first);
  });
  const std::string skipped = format_count(summary.symlinks_skipped, "symlink") + " skipped";
  if (most == summary.rejections.end()) {
    return summary.symlinks_skipped > 0 ? skipped : "the source holds no file within reach";
  }
  return fmt::format("{}the commonest reason, for {} such as '.{}': {}",
                     summary.symlinks_skipped > 0 ? skipped + "; " : "",
                     format_count(most->second.count, "path"), printable(most->second.sample),
                     most->second.reason);
}

}  // namespace

ProgressLine::ProgressLine() : next_draw_(Clock::now() + 1s) {}

Scanner::Progress ProgressLine::counter() {
  if (::isatty(STDERR_FILENO) == 0 || !spdlog::should_log(spdlog::level::info)) return {};
  return [this](uint64_t entries) {
    if (Clock::now() < next_draw_) return;
    next_draw_ = Clock::now() + 100ms;
    is_drawn_ = true;
    std::cerr << fmt::format("\rscanning: {} entries", format_count(entries));
  };
}

void ProgressLine::clear() {
  if (std::exchange(is_drawn_, false)) std::cerr << "\r\033[K";
}

ScanSummary scan_with_progress(Catalog& catalog) {
  ProgressLine progress;
  // A plan is checked exactly when it is read, and so must be made exactly.
  return catalog.scan(nullptr, progress.counter(), catalog.spare_names == nullptr);
}

bool report_scan(const Catalog& catalog, const ScanSummary& summary, bool is_harmless) {
  const auto tree = catalog.index.read();
  for (const std::string& line : describe_unreadable(*tree)) {
    spdlog::log(is_harmless ? spdlog::level::warn : spdlog::level::err, "{}", line);
  }
  for (const std::string& notice : summary.notices) spdlog::warn("{}", notice);
  const std::string links = describe_hidden_links(*tree);
  if (tree->totals().files + tree->totals().links == 0) {
    spdlog::warn("no file is accepted; {}", links.empty() ? describe_nothing(summary) : links);
  } else if (!links.empty()) {
    spdlog::warn("{}", links);
  }
  return tree->failures().empty();
}

void report_plan(const Plan& plan, const ScanSummary& summary, const std::string& ending) {
  for (const std::string& notice : plan.notices) spdlog::warn("{}", notice);
  if (!spdlog::should_log(spdlog::level::info)) return;
  const std::string groups =
      plan.groups < plan.files ? ", " + format_count(plan.groups, "group") : "";
  std::string skipped;
  if (std::ranges::any_of(plan.pools,
                          [](const auto& pool) { return !pool.packing.since.empty(); })) {
    skipped = fmt::format("; {} planned earlier", format_count(plan.earlier_files));
  }
  if (const uint64_t links = summary.symlinks_skipped + plan.idle_links; links > 0) {
    skipped += fmt::format("; {} skipped", format_count(links, "symlink"));
  }
  if (const UnfinishedTails& tails = plan.tails; tails.count > 0) {
    skipped +=
        fmt::format("; {} left out ({}{} of '.{}')", format_count(tails.count, "unfinished tail"),
                    tails.count > 1 ? "the longest is " : "", format_size(tails.longest),
                    printable(tails.longest_path));
  }
  std::cerr << fmt::format("{} of {} ({}{}) in {}{}{}\n", format_count(plan.files),
                           format_count(summary.files_seen, "file"), format_size(plan.bytes),
                           groups, format_count(plan.splits.size(), "split"), skipped, ending);
}

}  // namespace sievefs
