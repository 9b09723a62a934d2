#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sievefs {

// Fills the buffer with a file's bytes from an offset, and gives their count; less only at its end.
using Fetch = absl::FunctionRef<size_t(uint64_t offset, std::span<char> buffer)>;

// A decoder's place in a file. It holds no descriptor, so it can wait long for its next reader.
class Input {
 public:
  Input() = default;

  // The copy fetches anew what this one has buffered.
  Input(const Input& other) : fetched_(other.position()) {}
  Input& operator=(const Input&) = delete;
  ~Input() = default;

  // Says where the next calls get their bytes.
  void attach(Fetch fetch) { fetch_.emplace(fetch); }

  // The next bytes; fewer than `least` only at the end. Valid until the next call.
  std::string_view peek(size_t least = 1);

  // Moves on by at most what peek() gave.
  void skip(size_t count) { at_ += count; }

  // Moves the position back by `count` bytes, which must not exceed position().
  void rewind(size_t count);

  // Both move on, and throw DecodeError if the file ends first.
  std::string_view take(size_t count);
  void discard(uint64_t count);

  uint64_t position() const { return fetched_ - (buffer_.size() - at_); }

 private:
  std::optional<Fetch> fetch_;
  std::string buffer_;
  size_t at_ = 0;
  uint64_t fetched_ = 0;
  size_t next_fetch_ = 4 << 10;  // It grows, since many files are small or are only sampled.
};

// The number that these bytes hold, lowest byte first.
uint32_t little_endian(std::string_view bytes);

// Parses up to four bytes as an unsigned integer, most significant byte first.
uint32_t parse_big_endian(std::string_view bytes);

}  // namespace sievefs
