#pragma once

#include <string>
#include <vector>

#include "sievefs/config/settings.h"

namespace sievefs {

// Reads the words after the program's name, and the files that they name. Not thread-safe.
// Throws UsageError.
Settings parse_command_line(std::vector<std::string> words);

// The same for Settings::words, which are past all that mount(8) may have done to them.
Settings parse_words(std::vector<std::string> words);

}  // namespace sievefs
