#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sievefs/plan/plan.h"

namespace sievefs {

inline constexpr std::string_view kPlanJsonName = "plan.json";

std::string to_json(const Plan& plan);

// What reading a split takes from a stored plan.json.
struct StoredPlan {
  int version = 0;
  std::string source;
  bool follow_links = false;
  std::vector<std::string> split_names;
  std::vector<PoolPacking> pools;  // Version 1 has none. Only their records are filled in.
  uint64_t bytes = 0;
  std::string history_hash = {};  // Empty if the plan has no history file.
  bool is_incremental = false;    // Whether it was made with --since.
};

// Throws Error, with `name`.
StoredPlan parse_plan_json(std::string_view text, std::string_view name);

}  // namespace sievefs
