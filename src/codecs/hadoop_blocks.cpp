#include <lz4.h>
#include <snappy.h>

#include <algorithm>
#include <string>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

// Hadoop's chunks are at most io.compression.codec.{lz4,snappy}.buffersize, by default 256 KiB.
constexpr size_t kMaxChunkBytes = 64 << 20;

constexpr const char* kInvalidBlock =
    "it is corrupt, or is not in Hadoop's block format with chunks of at most 64 MiB";

// Replaces `text` with the decompressed `chunk`. Returns false if `chunk` is invalid, or expands to
// more than `max_size` bytes.
using DecompressChunk = bool (*)(std::string_view chunk, size_t max_size, std::string& text);

bool decompress_lz4_chunk(std::string_view chunk, size_t max_size, std::string& text) {
  constexpr size_t kMaxRatio = 255;
  int size = 0;
  text.resize_and_overwrite(
      std::min(max_size, chunk.size() * kMaxRatio), [&](char* buffer, size_t capacity) {
        size = ::LZ4_decompress_safe(chunk.data(), buffer, static_cast<int>(chunk.size()),
                                     static_cast<int>(capacity));
        return std::max(size, 0);
      });
  return size >= 0;
}

bool decompress_snappy_chunk(std::string_view chunk, size_t max_size, std::string& text) {
  size_t size = 0;
  return snappy::GetUncompressedLength(chunk.data(), chunk.size(), &size) && size <= max_size &&
         snappy::Uncompress(chunk.data(), chunk.size(), &text);
}

// Decodes the output of Hadoop's BlockCompressorStream, which has no magic number, checksum or end
// marker. A block is its decompressed size, followed by as many chunks as add up to that size. A
// chunk is its compressed size, followed by its data. Sizes are 32-bit big-endian integers.
class HadoopBlockDecoder : public Decoder {
 public:
  explicit HadoopBlockDecoder(DecompressChunk decompress, size_t remaining_block_bytes = 0)
      : decompress_(decompress), remaining_block_bytes_(remaining_block_bytes) {}

  Step step(Input& input, std::span<char> output) override {
    if (unread_text_.empty()) {
      if (remaining_block_bytes_ == 0) {
        if (input.peek().empty()) return {0, true};
        remaining_block_bytes_ = parse_big_endian(input.take(4));
      }
      // An empty file is one block of size 0, which `hadoop fs -getmerge` can put anywhere.
      if (remaining_block_bytes_ > 0) read_chunk(input);
    }
    const size_t count = unread_text_.copy(output.data(), output.size());
    unread_text_.remove_prefix(count);
    return {count, false};
  }

  std::unique_ptr<Decoder> copy() const override {
    if (!unread_text_.empty()) return nullptr;
    return std::make_unique<HadoopBlockDecoder>(decompress_, remaining_block_bytes_);
  }

 private:
  void read_chunk(Input& input) {
    const size_t max_size = std::min(remaining_block_bytes_, kMaxChunkBytes);
    const size_t compressed_size = parse_big_endian(input.take(4));
    text_.clear();
    // Snappy's worst-case expansion is larger than LZ4's, so it bounds both.
    if (compressed_size > snappy::MaxCompressedLength(max_size) ||
        !decompress_(input.take(compressed_size), max_size, text_)) {
      throw DecodeError(kInvalidBlock);
    }
    remaining_block_bytes_ -= text_.size();
    unread_text_ = text_;
  }

  const DecompressChunk decompress_;
  size_t remaining_block_bytes_;
  std::string text_;
  std::string_view unread_text_;  // A suffix of `text_`.
};

}  // namespace

std::unique_ptr<Decoder> open_hadoop_lz4(Input& /*input*/) {
  return std::make_unique<HadoopBlockDecoder>(decompress_lz4_chunk);
}

std::unique_ptr<Decoder> open_hadoop_snappy(Input& /*input*/) {
  return std::make_unique<HadoopBlockDecoder>(decompress_snappy_chunk);
}

}  // namespace sievefs
