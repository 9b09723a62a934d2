#pragma once

#include <string>

#include "sievefs/splits/splits_directory.h"

namespace sievefs {

// Throws UsageError unless `directory` is missing or empty.
void check_export_target(const std::string& directory);

// Writes all of `.splits` but `lines/` and `tar/`. The directory appears whole or not at all.
// Throws Error. SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGXCPU end the process only once all that is
// unfinished has been removed.
void export_splits(SplitsDirectory& splits, const std::string& directory);

}  // namespace sievefs
