#include "sievefs/codecs/utf16.h"

#include <cerrno>
#include <cstdint>

#include "sievefs/codecs/decoder.h"

namespace sievefs {

// With the byte order in its name the converter has no state, so a copy can start afresh.
Utf16Decoder::Utf16Decoder(bool is_little_endian)
    : is_little_endian_(is_little_endian),
      converter_(::iconv_open("UTF-8", is_little_endian ? "UTF-16LE" : "UTF-16BE")) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    throw DecodeError("it is UTF-16, which this system's iconv lacks");
  }
}

std::string Utf16Decoder::convert(std::string& input) {
  std::string output(input.size() / 2 * 3, '\0');
  char* from = input.data();
  char* to = output.data();
  size_t unread = input.size();
  size_t room = output.size();
  // EINVAL is for a character whose end is yet to come.
  if (::iconv(converter_, &from, &unread, &to, &room) == SIZE_MAX && errno != EINVAL) {
    throw DecodeError("it starts as UTF-16 does, but is not valid UTF-16");
  }
  input.erase(0, input.size() - unread);
  output.resize(output.size() - room);
  return output;
}

}  // namespace sievefs
