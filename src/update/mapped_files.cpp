#include "sievefs/update/mapped_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>

namespace sievefs {

// A line of /proc/PID/maps is: RANGE rwxs OFFSET DEVICE INODE PATH
std::vector<std::string> find_writably_mapped_files() {
  std::vector<std::string> paths;
  std::error_code ended;
  for (std::filesystem::directory_iterator process("/proc", ended), end; process != end;
       process.increment(ended)) {
    if (!absl::ascii_isdigit(process->path().filename().native().front())) continue;
    std::ifstream maps(process->path() / "maps");
    for (std::string line; std::getline(maps, line);) {
      const size_t flags = line.find(' ') + 1;
      const size_t path = line.find('/');
      if (path != std::string::npos && line[flags + 1] == 'w' && line[flags + 3] == 's') {
        paths.push_back(absl::StrReplaceAll(line.substr(path), {{"\\012", "\n"}}));
      }
    }
  }
  return paths;
}

}  // namespace sievefs
