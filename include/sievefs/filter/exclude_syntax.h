#pragma once

#include <string_view>

namespace sievefs {

// Throws UsageError, with the fix, if `line` of an --exclude-from file uses the syntax of another
// tool, such as rsync, a shell or Windows. As a gitignore pattern it would silently match nothing.
void validate_exclude_line(std::string_view line);

}  // namespace sievefs
