#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace sievefs {

// Holds up to 64 bytes of text in SIMD registers, and compares them all at once.
class ByteBlock {
 public:
  static constexpr size_t kMaxSize = 64;

  // `text` must have 1 to kMaxSize bytes.
  explicit ByteBlock(std::string_view text) : valid_bits_(UINT64_MAX >> (kMaxSize - text.size())) {
    std::array<char, kMaxSize> padded;
    const char* bytes = text.data();
    if (text.size() < kMaxSize) [[unlikely]] {
      padded = {};
      text.copy(padded.data(), padded.size());
      bytes = padded.data();
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectorCount; ++i) {
      std::memcpy(&vectors_[i], bytes + i * sizeof(Vector), sizeof(Vector));
    }
  }

  // Returns a mask in which bit i is set if byte i equals one of `values`.
  template <typename... Chars>
  uint64_t find_bytes(Chars... values) const {
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectorCount; ++i) {
      mask |= extract_mask(((vectors_[i] == static_cast<signed char>(values)) | ...))
              << (i * sizeof(Vector));
    }
    return mask & valid_bits_;
  }

  // Returns a mask with one bit for each byte of the text.
  uint64_t get_valid_bits() const { return valid_bits_; }

 private:
  using Vector [[gnu::vector_size(16)]] = signed char;
  static constexpr size_t kVectorCount = kMaxSize / sizeof(Vector);

  // Returns one bit for each byte of `matches`, whose bytes are 0 or -1.
  static uint64_t extract_mask(Vector matches) {
#ifdef __SSE2__
    return static_cast<unsigned>(_mm_movemask_epi8(std::bit_cast<__m128i>(matches)));
#else
    constexpr Vector kBitValues{1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    constexpr uint64_t kByteSumFactor = 0x0101010101010101;
    const auto halves = std::bit_cast<std::array<uint64_t, 2> >(matches & kBitValues);
    return (halves[0] * kByteSumFactor >> 56) | (halves[1] * kByteSumFactor >> 56 << 8);
#endif
  }

  Vector vectors_[kVectorCount];
  uint64_t valid_bits_;
};

}  // namespace sievefs
