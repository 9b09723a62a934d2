#pragma once

#include <span>
#include <string>

#include "sievefs/index/explain.h"
#include "sievefs/plan/plan_options.h"

namespace sievefs {

// What `sievefs explain` says of a path after "visible" or "hidden", with its pool and its keys.
std::string describe_explanation(const Explanation& explanation, const std::string& path,
                                 std::span<const PoolPacking> pools);

}  // namespace sievefs
