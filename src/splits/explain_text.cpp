#include "sievefs/splits/explain_text.h"

#include <fmt/core.h>

#include "sievefs/base/escape.h"

namespace sievefs {

std::string describe_explanation(const Explanation& explanation, const std::string& path,
                                 std::span<const PoolPacking> pools) {
  if (!explanation.pool || *explanation.pool >= pools.size()) return ": " + explanation.reason;
  const auto& [name, packing] = pools[*explanation.pool];
  std::string text = fmt::format(" in pool {}: {}", name, explanation.reason);
  std::string room;
  const auto add = [&](std::string_view role, std::string_view key) {
    text += fmt::format("; {} '{}'", role, printable(shown_key(key)));
  };
  if (packing.group.is_set()) add("group", packing.group.group_of(path, room));
  if (packing.partition.is_set()) add("partition", packing.partition.partition_of(path, room));
  return text;
}

}  // namespace sievefs
