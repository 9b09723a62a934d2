#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

// ISA-L's own reader lets flags pass that gzip refuses. RFC 1952 has the layout.
void skip_header(Input& input) {
  enum Flag : unsigned { kCrc = 2, kExtra = 4, kName = 8, kComment = 16, kReserved = 0xe0 };
  uint32_t crc = 0;
  const auto take = [&](size_t count) {
    const std::string_view bytes = input.take(count);
    crc = ::crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), count);
    return bytes;
  };
  const uint32_t flags = little_endian(take(10).substr(3, 1));
  if ((flags & kReserved) != 0) throw DecodeError(kCorrupt);
  if ((flags & kExtra) != 0) take(little_endian(take(2)));
  for (const Flag text : {kName, kComment}) {
    while ((flags & text) != 0 && take(1).front() != '\0') continue;
  }
  if ((flags & kCrc) != 0 && little_endian(input.take(2)) != (crc & 0xffff)) {
    throw DecodeError(kCorrupt);
  }
}

// Tapes and block devices pad a file with zeros, and gzip accepts those.
void skip_padding(Input& input) {
  if (!input.peek().starts_with('\0')) return;
  for (std::string_view bytes = input.peek(); !bytes.empty(); bytes = input.peek()) {
    if (bytes.find_first_not_of('\0') != std::string_view::npos) throw DecodeError(kCorrupt);
    input.skip(bytes.size());
  }
}

// Decodes a DEFLATE stream and verifies the trailer of its gzip or zlib container.
//
// `inflate_state::crc_flag` must stay 0, so ISA-L cannot verify the trailer itself. Before 2.32,
// its arm64 code loads `bfinal` together with the adjacent `crc_flag`. If that is set, a block that
// ends exactly where an output buffer does is mistaken for the final block.
class DeflateDecoder : public Decoder {
 public:
  enum class Container { kGzip, kZlib };

  explicit DeflateDecoder(Container container)
      : container_(container), checksum_(container == Container::kZlib ? 1 : 0) {
    ::isal_inflate_init(&state_);
  }
  DeflateDecoder(Container container, uint32_t checksum, const inflate_state& state)
      : container_(container), checksum_(checksum), state_(state) {}

  Step step(Input& input, std::span<char> output) override {
    const std::string_view bytes = input.peek();
    auto* const decoded = reinterpret_cast<uint8_t*>(output.data());
    state_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
    state_.avail_in = bytes.size();
    state_.next_out = decoded;
    state_.avail_out = output.size();
    if (::isal_inflate(&state_) != ISAL_DECOMP_OK) throw DecodeError(kCorrupt);
    input.skip(bytes.size() - state_.avail_in);
    const size_t decoded_size = output.size() - state_.avail_out;
    checksum_ = container_ == Container::kGzip ? ::crc32_gzip_refl(checksum_, decoded, decoded_size)
                                               : ::isal_adler32(checksum_, decoded, decoded_size);
    const bool has_ended = state_.block_state == ISAL_BLOCK_FINISH;
    if (has_ended) verify_trailer(input);
    return {decoded_size, has_ended};
  }

  std::unique_ptr<Decoder> copy() const override {
    return std::make_unique<DeflateDecoder>(container_, checksum_, state_);
  }

 private:
  void verify_trailer(Input& input) const {
    input.rewind(state_.read_in_length / 8);  // ISA-L's bit buffer reads past the final block.
    if (container_ == Container::kZlib) {
      if (parse_big_endian(input.take(4)) != checksum_) throw DecodeError(kCorrupt);
      return;
    }
    if (little_endian(input.take(4)) != checksum_) throw DecodeError(kCorrupt);
    if (little_endian(input.take(4)) != state_.total_out) throw DecodeError(kCorrupt);
    skip_padding(input);
  }

  const Container container_;
  uint32_t checksum_;  // CRC-32 for gzip, Adler-32 for zlib.
  inflate_state state_;
};

}  // namespace

std::unique_ptr<Decoder> open_gzip(Input& input) {
  skip_header(input);
  return std::make_unique<DeflateDecoder>(DeflateDecoder::Container::kGzip);
}

// RFC 1950 specifies the header: method 8, a window of at most 32 KiB, and a multiple of 31.
std::unique_ptr<Decoder> open_zlib(Input& input) {
  constexpr uint32_t kPresetDictionaryFlag = 0x20;
  const uint32_t header = parse_big_endian(input.take(2));
  if ((header & 0x8f00) != 0x0800 || header % 31 != 0) {
    throw DecodeError("it is corrupt, or lacks the zlib header that Hadoop's DefaultCodec writes");
  }
  if ((header & kPresetDictionaryFlag) != 0) throw DecodeError("it needs a dictionary");
  return std::make_unique<DeflateDecoder>(DeflateDecoder::Container::kZlib);
}

}  // namespace sievefs
