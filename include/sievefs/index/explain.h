#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sievefs/index/catalog.h"

namespace sievefs {

struct Explanation {
  bool visible = false;
  std::optional<PoolId> pool;  // Of a visible file.
  std::string reason;
};

// Follows "/" plus a path below SOURCE as a scan would, looking at nothing beside it.
Explanation explain(const Catalog& catalog, std::string_view path);

}  // namespace sievefs
