#pragma once

#include <string>

#include "sievefs/index/scanner.h"

namespace sievefs {

// Which files are wanted.
struct Selection {
  std::string source;
  FilterOptions filter;
  bool follow_links = false;
  unsigned scan_threads = 0;  // 0: as many as suit the machine and the source.
};

// A source, its filter and its index: what every command starts from.
struct Catalog {
  enum class Use {
    kNames,          // For one list of paths.
    kOnce,           // For one plan or explanation.
    kImmutableView,  // Brought up to date only on request.
    kLiveView,       // Kept up to date.
  };

  // Checks the rules and opens the source. Throws UsageError.
  Catalog(const Selection& selection, Use use, Environment& environment = Environment::real());

  // Fills the index, once. With `is_exact`, what a remote source has cached will not do.
  ScanSummary scan(WatchHooks* watches, const Scanner::Progress& progress, bool is_exact = false);

  CurrentFilter filter;
  Source source;
  Index index;
  const unsigned scan_threads;
  const std::unique_ptr<SpareNames> spare_names;  // Only for Use::kNames.
};

}  // namespace sievefs
