#pragma once

#include <cstdint>
#include <string>

namespace sievefs {

// A file that an option names; "-" is standard input. What cannot be read twice, such as a pipe, is
// remembered for a reload. Not thread-safe. Throws Error.
std::string read_option_file(const std::string& path, uint64_t limit);

// From now on, files below this absolute path are read from beneath the view that will cover it.
void keep_way_beneath(const std::string& mountpoint);

bool can_be_read_again(const std::string& path);

}  // namespace sievefs
