#include "sievefs/index/catalog.h"

#include <algorithm>

#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

// More where each would mostly wait on a network.
unsigned default_scan_threads(const Source& source) {
  constexpr unsigned kMost = 16;
  return source.root_traits().is_remote ? kMost : std::min(cpu_count(), kMost);
}

}  // namespace

Catalog::Catalog(const Selection& selection, Use use, Environment& environment)
    : filter(std::make_shared<PathFilter>(selection.filter)),
      source(selection.source, selection.follow_links, environment),
      index({.index_inodes = use == Use::kLiveView,
             .index_mtimes = !filter.get()->ages().empty(),
             .freeze_files = use == Use::kImmutableView && filter.get()->ages().empty()}),
      scan_threads(selection.scan_threads != 0 ? selection.scan_threads
                                               : default_scan_threads(source)),
      spare_names(use == Use::kNames ? std::make_unique<SpareNames>() : nullptr) {
  if (index.read()->options().freeze_files) source.take_as_immutable();
}

ScanSummary Catalog::scan(WatchHooks* watches, const Scanner::Progress& progress, bool is_exact) {
  const FilterPtr first = filter.get();
  PatternUsage usage(*first);
  const Examiner::Context context{.source = source,
                                  .filter = filter,
                                  .watches = watches,
                                  .freshness = is_exact ? Freshness::kExact : Freshness::kUsual,
                                  .spare_names = spare_names.get(),
                                  .usage = &usage};
  ScanSummary summary = Scanner(context, index, scan_threads).scan("", progress);
  if (spare_names) spare_names->meet_needs(index);
  index.end_first_scan();
  summary.notices = usage.describe([&](std::string_view path) { return source.may_have(path); });
  return summary;
}

}  // namespace sievefs
