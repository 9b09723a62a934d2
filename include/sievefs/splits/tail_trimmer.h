#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "sievefs/plan/history.h"
#include "sievefs/plan/plan.h"
#include "sievefs/records/source_cuts.h"

namespace sievefs {

// The step before packing under --append-only: it takes the unfinished record off each of a pool's
// files. It reads only those that have changed since its last call.
class TailTrimmer {
 public:
  // Throws Error.
  PieceList trim(const PieceList& files, SourceCuts& cuts, unsigned threads);

  // Spares it the reading of those files that an earlier plan has held as they still are.
  void learn(const History& history);

 private:
  struct Trimmed {
    uint64_t length = 0;
    uint64_t ends = 0;
    uint64_t file_ends = 0;
  };

  absl::flat_hash_map<uint64_t, Trimmed> known_;  // By a hash of the path and the version.
};

}  // namespace sievefs
