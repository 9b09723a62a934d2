#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sievefs {

// An RE2 expression that matches "/" plus a path just when the glob accepts the path.
// Throws UsageError.
std::string glob_to_regex(std::string_view glob);

// The same for the directories below which it could match.
std::string glob_to_directory_regex(std::string_view glob);

// A last '/' changes what a glob means, so one such as `{build/,*.o}` is a glob for each
// alternative. Any other stays whole.
std::vector<std::string> divide_glob(std::string_view glob);

}  // namespace sievefs
