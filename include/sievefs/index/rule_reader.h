#pragma once

#include "sievefs/index/tree.h"
#include "sievefs/source/source.h"

namespace sievefs {

// What is known about a directory's rule files before they are read.
struct KnownRules {
  OwnRulesPtr rules = {};
  bool is_first_read = true;
  Write write = Write::kNone;  // What inotify last reported for one of the files.
};

// Reads the markers and git's rule files for `directory`. `may_hold` saves system calls for names
// that a listing has shown to be absent. A file that is open for writing is not read. Throws Error,
// with EBUSY if there are no earlier rules to use in the place of such a file.
OwnRules::Observation read_rule_files(const Source& source, const PathFilter& filter,
                                      const OpenFile& directory,
                                      absl::FunctionRef<bool(std::string_view)> may_hold,
                                      LinkTracer tracer, const KnownRules& known);

}  // namespace sievefs
