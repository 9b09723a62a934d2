#pragma once

#include <memory>
#include <span>
#include <stdexcept>

#include "sievefs/codecs/input.h"

namespace sievefs {

// The bytes cannot be decoded. The message says why, as in "it is corrupt", and names no file.
class DecodeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr const char* kCorrupt = "it is corrupt";
inline constexpr const char* kCutShort = "it is cut short";

// The most memory that a stream may ask of its decoder. It is used only as the stream fills it.
inline constexpr int kLargestWindowBits = 31;
inline constexpr const char* kWindowTooLarge = "its window is over the limit of 2 GiB";

// Decodes one compressed stream, of which a file can hold several. Calls throw DecodeError.
class Decoder {
 public:
  struct Step {
    size_t made = 0;
    bool has_ended = false;
  };

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes some input or makes some output, unless the input has run out.
  virtual Step step(Input& input, std::span<char> output) = 0;

  // Null if the library cannot save its state.
  virtual std::unique_ptr<Decoder> copy() const { return nullptr; }
};

// Each is called with the input at the stream's first byte.
std::unique_ptr<Decoder> open_gzip(Input& input);
std::unique_ptr<Decoder> open_zlib(Input& input);
std::unique_ptr<Decoder> open_bzip2(Input& input);
std::unique_ptr<Decoder> open_xz(Input& input);
std::unique_ptr<Decoder> open_zstd(Input& input);
std::unique_ptr<Decoder> open_lz4(Input& input);
std::unique_ptr<Decoder> open_legacy_lz4(Input& input);
std::unique_ptr<Decoder> open_hadoop_lz4(Input& input);
std::unique_ptr<Decoder> open_hadoop_snappy(Input& input);

}  // namespace sievefs
