#include "sievefs/splits/rotated_name.h"

#include <absl/strings/ascii.h>

#include "sievefs/codecs/suffix.h"

namespace sievefs {

std::string_view strip_compression_suffix(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  const bool is_compressed = dot != std::string_view::npos && path[dot] == '.' &&
                             !codec_named_by(path.substr(dot)).empty();
  return is_compressed ? path.substr(0, dot) : path;
}

std::string strip_rotation_suffix(std::string_view path) {
  path = strip_compression_suffix(path);
  const size_t name_start = path.rfind('/') + 1;
  // The number ends the name or, with logrotate's `extension`, comes before the last dot.
  const size_t end =
      path.empty() || absl::ascii_isdigit(path.back()) ? path.size() : path.rfind('.');
  if (end == std::string_view::npos || end <= name_start || !absl::ascii_isdigit(path[end - 1])) {
    return std::string(path);
  }
  const std::string_view numbered = path.substr(0, end);
  const size_t stem_end = numbered.find_last_not_of("0123456789.-_") + 1;
  if (stem_end <= name_start) return std::string(path);
  return std::string(numbered.substr(0, numbered.find_first_of(".-_", stem_end)))
      .append(path.substr(end));
}

bool has_rotation_index(std::string_view path) {
  constexpr size_t kMaxIndexDigits = 3;
  path = strip_compression_suffix(path);
  const size_t dot = path.find_last_not_of("0123456789");
  return dot != std::string_view::npos && path[dot] == '.' && dot + 1 < path.size() &&
         path.size() - dot - 1 <= kMaxIndexDigits;
}

}  // namespace sievefs
