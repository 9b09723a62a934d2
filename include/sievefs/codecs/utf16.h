#pragma once

#include <iconv.h>

#include <span>
#include <string>
#include <string_view>

namespace sievefs {

// Turns UTF-16 into UTF-8, a BOM included. Calls throw DecodeError.
class Utf16Decoder {
 public:
  static bool has_mark(std::string_view start) {
    return start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff");
  }

  // `start` begins with the BOM.
  explicit Utf16Decoder(std::string_view start) : Utf16Decoder(start.front() == '\xff') {}
  Utf16Decoder(const Utf16Decoder& other) : Utf16Decoder(other.is_little_endian_) {}
  Utf16Decoder& operator=(const Utf16Decoder&) = delete;
  ~Utf16Decoder() { ::iconv_close(converter_); }

  // Takes the whole characters off the front of `input`, and gives them in UTF-8.
  std::string convert(std::string& input);

 private:
  explicit Utf16Decoder(bool is_little_endian);

  const bool is_little_endian_;
  iconv_t converter_;
};

}  // namespace sievefs
