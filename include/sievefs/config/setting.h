#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <string_view>

#include "sievefs/config/option_table.h"

namespace sievefs {

inline constexpr const char* kCommandLine = "command line";

// One use of an option, in any spelling.
struct Setting {
  const Option* option = nullptr;  // Null for a Hadoop key or an option of FUSE's.
  std::string name;                // As the user spelled it.
  std::string value;
  std::string place;

  // Such as "min-size '1K' (rules.toml:3)".
  std::string describe() const;

  // Throws UsageError, with the place.
  [[noreturn]] void refuse(std::string_view problem) const;

  // Adds the place to an Error from `action`.
  void blame(absl::FunctionRef<void()> action) const;
};

// The candidate that takes the fewest edits to reach. Empty if even that is no likely slip.
std::string_view find_nearest(std::string_view typed, std::span<const std::string_view> candidates);

// Throws UsageError: "PLACE: unknown KIND 'TYPED'", with the nearest candidate if there is one.
[[noreturn]] void refuse_unknown(std::string_view place, std::string_view kind,
                                 std::string_view typed,
                                 std::span<const std::string_view> candidates);

}  // namespace sievefs
