#include "sievefs/codecs/input.h"

#include <algorithm>

#include "sievefs/codecs/decoder.h"

namespace sievefs {

std::string_view Input::peek(size_t least) {
  constexpr size_t kLargestFetch = 128 << 10;
  if (const size_t kept = buffer_.size() - at_; kept < least && fetch_) {
    std::copy(buffer_.begin() + static_cast<ptrdiff_t>(at_), buffer_.end(), buffer_.begin());
    at_ = 0;
    buffer_.resize(std::max(kept + next_fetch_, least));
    const size_t count = (*fetch_)(fetched_, std::span(buffer_).subspan(kept));
    buffer_.resize(kept + count);
    fetched_ += count;
    if (count > 0) next_fetch_ = std::min(next_fetch_ * 2, kLargestFetch);
  }
  return std::string_view(buffer_).substr(at_);
}

void Input::rewind(size_t count) {
  if (count <= at_) {
    at_ -= count;
    return;
  }
  fetched_ = position() - count;
  buffer_.clear();
  at_ = 0;
}

std::string_view Input::take(size_t count) {
  const std::string_view bytes = peek(count);
  if (bytes.size() < count) throw DecodeError(kCutShort);
  skip(count);
  return bytes.substr(0, count);
}

void Input::discard(uint64_t count) {
  while (count > 0) count -= take(std::clamp<uint64_t>(peek().size(), 1, count)).size();
}

uint32_t little_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    number |= uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return number;
}

uint32_t parse_big_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace sievefs
