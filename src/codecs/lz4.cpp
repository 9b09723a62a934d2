#include <lz4.h>
#include <lz4frame.h>

#include <algorithm>
#include <array>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

class Lz4Decoder : public Decoder {
 public:
  Lz4Decoder() {
    if (::LZ4F_isError(::LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) {
      throw std::bad_alloc();
    }
  }
  ~Lz4Decoder() override { ::LZ4F_freeDecompressionContext(context_); }

  Step step(Input& input, std::span<char> output) override {
    const std::string_view bytes = input.peek();
    size_t used = bytes.size();
    size_t made = output.size();
    const size_t result =
        ::LZ4F_decompress(context_, output.data(), &made, bytes.data(), &used, nullptr);
    if (::LZ4F_isError(result) != 0) throw DecodeError(kCorrupt);
    input.skip(used);
    return {made, result == 0};
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

// What `lz4 -l` writes: blocks, each after its length, with no mark at the end.
class LegacyLz4Decoder : public Decoder {
 public:
  Step step(Input& input, std::span<char> output) override {
    if (rest_.empty()) {
      const std::string_view length = input.peek(4).substr(0, 4);
      // The magic number of any frame that follows is larger than a block can be.
      if (length.empty() || little_endian(length) > LZ4_COMPRESSBOUND(kBlock)) return {0, true};
      const std::string_view block = input.take(little_endian(input.take(4)));
      const int made = ::LZ4_decompress_safe(block.data(), block_->data(),
                                             static_cast<int>(block.size()), kBlock);
      if (made < 0) throw DecodeError(kCorrupt);
      rest_ = {block_->data(), static_cast<size_t>(made)};
    }
    const size_t made = rest_.copy(output.data(), output.size());
    rest_.remove_prefix(made);
    return {made, false};
  }

 private:
  static constexpr int kBlock = 8 << 20;
  using Block = std::array<char, kBlock>;

  const std::unique_ptr<Block> block_ = std::make_unique_for_overwrite<Block>();
  std::string_view rest_;
};

}  // namespace

std::unique_ptr<Decoder> open_lz4(Input& /*input*/) { return std::make_unique<Lz4Decoder>(); }

std::unique_ptr<Decoder> open_legacy_lz4(Input& input) {
  input.discard(4);
  return std::make_unique<LegacyLz4Decoder>();
}

}  // namespace sievefs
