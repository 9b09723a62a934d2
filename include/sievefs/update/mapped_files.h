#pragma once

#include <string>
#include <vector>

namespace sievefs {

// The absolute paths of the files that some process has mapped, shared and writable. Processes
// that this one may not look into are left out.
std::vector<std::string> find_writably_mapped_files();

}  // namespace sievefs
