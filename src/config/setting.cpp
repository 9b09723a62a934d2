#include "sievefs/config/setting.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

std::string prefix_for(std::string_view place) {
  return place == kCommandLine ? "" : std::string(place) + ": ";
}

// Swapping two neighbours is one edit.
size_t count_edits(std::string_view from, std::string_view to) {
  std::vector<std::vector<size_t>> edits(from.size() + 1, std::vector<size_t>(to.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    edits[i][0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      edits[i][j] = std::min({edits[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1),
                              edits[i - 1][j] + 1, edits[i][j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits.back().back();
}

}  // namespace

std::string Setting::describe() const {
  const bool is_switch = option != nullptr && option->is_switch();
  return fmt::format("{}{} ({})", name, is_switch ? "" : " " + quote(value), place);
}

void Setting::refuse(std::string_view problem) const {
  throw UsageError(fmt::format("{}{}: {}", prefix_for(place), name, problem));
}

void Setting::blame(absl::FunctionRef<void()> action) const {
  try {
    action();
  } catch (const Error& error) {
    refuse(error.what());
  }
}

std::string_view find_nearest(std::string_view typed,
                              std::span<const std::string_view> candidates) {
  constexpr size_t kLongestName = 100;
  const size_t letters = typed.size() - std::min(typed.find_first_not_of('-'), typed.size());
  std::string_view nearest;
  size_t fewest = std::max<size_t>(letters / 3, 1) + 1;
  for (const std::string_view name : candidates) {
    const bool is_part = typed.size() > 3 && name.contains(typed);
    const size_t edits = is_part ? 1 : count_edits(typed.substr(0, kLongestName), name);
    if (edits < fewest) std::tie(nearest, fewest) = std::pair(name, edits);
  }
  return nearest;
}

void refuse_unknown(std::string_view place, std::string_view kind, std::string_view typed,
                    std::span<const std::string_view> candidates) {
  const std::string_view nearest = find_nearest(typed, candidates);
  throw UsageError(fmt::format(
      "{}unknown {} {}; {}", prefix_for(place), kind, quote(typed),
      nearest.empty() ? "see `man sievefs`" : fmt::format("the nearest is '{}'", nearest)));
}

}  // namespace sievefs
