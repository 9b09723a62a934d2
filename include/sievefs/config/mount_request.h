#pragma once

#include <string>
#include <vector>

namespace sievefs {

// What mount(8) was asked to do.
struct MountRequest {
  std::string options;  // Those of each -o, with commas between.
  std::string fstab = "/etc/fstab";
  bool names_source_and_target = false;
  bool merges_options_as_usual = true;  // Those of fstab come first, and then those of -o.
};

// Reads the command line of mount(8), which starts with the program's name. Not thread-safe.
MountRequest parse_mount_request(std::vector<std::string> words);

struct FstabEntry {
  std::string target;
  std::string options;
};

// Gives no entries if `path` cannot be read, or is a directory of files.
std::vector<FstabEntry> read_fstab(const std::string& path);

}  // namespace sievefs
