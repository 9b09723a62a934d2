#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sievefs {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct Character {
  char32_t code = 0;
  size_t length = 0;  // 0 if the text does not start with valid UTF-8.
};

Character first_character(std::string_view text);

enum class NormalForm { kComposed, kComposedLowerCase, kDecomposed };

// Invalid UTF-8 stays as it is.
std::string normalized(std::string_view text, NormalForm form);

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

}  // namespace sievefs
