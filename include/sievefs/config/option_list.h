#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sievefs/config/setting.h"

namespace sievefs {

// Reads the argument of -o, leaving out what concerns only mount(8). Throws UsageError.
std::vector<Setting> parse_option_list(std::string_view list, const std::string& place);

// Divides the argument of -o into items, each NAME or NAME=VALUE. Escapes and quotes stay, so the
// items can be joined again. Throws UsageError.
std::vector<std::string> split_option_list(std::string_view list, const std::string& place);

inline std::string_view option_name(std::string_view item) {
  return item.substr(0, item.find('='));
}

// Whether the option belongs to mount(8), systemd or FUSE.
bool is_generic_option(std::string_view item);
bool is_selinux_option(std::string_view name);

}  // namespace sievefs
