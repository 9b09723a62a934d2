#pragma once

#include <string>
#include <string_view>

namespace sievefs {

// Both functions return a message that follows the file's name, with the cause and the fix.

// Returns an empty string unless `start`, the first bytes of the file at `path`, shows metadata
// that Hadoop or macOS has written next to the data.
std::string describe_metadata_file(std::string_view start, std::string_view path);

// Returns an empty string unless `start`, the first bytes of a decoded text, is binary.
std::string describe_binary_text(std::string_view start);

}  // namespace sievefs
