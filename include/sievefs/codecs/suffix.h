#pragma once

#include <string>
#include <string_view>

namespace sievefs {

// What a file's name says of it, in any letter case. The marks of rotation are passed over, as in
// "a.csv.gz.1", "a.csv.1.gz" and "a.csv.gz-20260101".

// As in "gzip", even for a codec that sievefs lacks. Empty if it names none.
std::string_view codec_named_by(std::string_view path);

// The suffix beneath any of compression, in lower case and without its dot.
std::string inner_suffix(std::string_view path);

}  // namespace sievefs
