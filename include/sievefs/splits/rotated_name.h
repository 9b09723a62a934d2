#pragma once

#include <string>
#include <string_view>

namespace sievefs {

// "/a.log.1.gz" gives "/a.log.1". A path without a compression suffix is returned unchanged.
std::string_view strip_compression_suffix(std::string_view path);

// "/a.log.1.gz", "/a.log-2026-01-01" and "/a.1.log" give "/a.log": the path of the log before
// rotation.
std::string strip_rotation_suffix(std::string_view path);

// Whether `path` has a number or a date at its end, or before its extension.
inline bool is_rotated_name(std::string_view path) {
  return strip_rotation_suffix(path) != strip_compression_suffix(path);
}

// Whether `path` ends in logrotate's index, as "/a.log.1" and "/a.log.12.gz" do. A date is no
// index.
bool has_rotation_index(std::string_view path);

}  // namespace sievefs
