#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/plan/history.h"
#include "sievefs/plan/locations.h"
#include "sievefs/plan/native_packers.h"
#include "sievefs/plan/plan_options.h"
#include "sievefs/plan/split.h"

namespace sievefs {

struct Pool {
  std::string name;
  PieceList files;  // In path order, each as one piece.
  Cuts* cuts = nullptr;
};

// The last bytes of files, which --append-only leaves for a later plan.
struct UnfinishedTails {
  uint64_t count = 0;
  uint64_t longest = 0;
  std::string longest_path;

  void add(const Piece& file);
};

struct Plan {
  std::string source;
  bool follow_links = false;
  uint64_t files = 0;
  uint64_t groups = 0;
  uint64_t bytes = 0;
  uint64_t earlier_files = 0;  // Those that --since has left out.
  uint64_t idle_links = 0;     // Those that pass the rules, and add nothing.
  std::optional<History> history;
  UnfinishedTails tails;
  std::vector<PoolPacking> pools;
  std::vector<std::shared_ptr<const Split>> splits;
  std::vector<std::string> unreadable;  // What could not be read.
  bool is_whole = true;                 // None of that could hold an accepted file.
  std::vector<std::string> notices;
};

// Fills in the splits, the totals and the notices. Throws UsageError.
Plan pack(std::vector<Pool> pools, const PlanOptions& options, const Locations& locations);

}  // namespace sievefs
