#include "sievefs/base/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

namespace sievefs {
namespace {

std::string normalized_if_valid(std::string_view text, NormalForm form) {
  const int options = (form == NormalForm::kDecomposed ? UTF8PROC_DECOMPOSE : UTF8PROC_COMPOSE) |
                      (form == NormalForm::kComposedLowerCase ? UTF8PROC_CASEFOLD : 0);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(options));
  std::string result(length < 0 ? text : std::string_view(reinterpret_cast<char*>(bytes), length));
  std::free(bytes);
  return result;
}

// Whether `byte` can start a character that composition may change. Characters below U+0300 and the
// CJK ideographs from U+4000 to U+9FFF are always in composed form.
bool may_need_composition(unsigned char byte) {
  return byte >= 0xcc && (byte < 0xe4 || byte > 0xe9);
}

}  // namespace

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (length <= 0) return {};
  return {static_cast<char32_t>(code), static_cast<size_t>(length)};
}

std::string normalized(std::string_view text, NormalForm form) {
  if (form == NormalForm::kComposed && std::ranges::none_of(text, may_need_composition)) {
    return std::string(text);
  }
  std::string result;
  while (!text.empty()) {
    size_t valid = 0;
    while (const size_t length =
               valid < text.size() ? first_character(text.substr(valid)).length : 0) {
      valid += length;
    }
    (result += normalized_if_valid(text.substr(0, valid), form)) += text.substr(valid, 1);
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
  return result;
}

bool is_ascii(std::string_view text) {
  unsigned char all = 0;
  for (const char byte : text) all |= static_cast<unsigned char>(byte);
  return all < 0x80;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = first_character(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

}  // namespace sievefs
