#include <zstd.h>
#include <zstd_errors.h>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

class ZstdDecoder : public Decoder {
 public:
  ZstdDecoder() : context_(::ZSTD_createDCtx()) {
    if (context_ == nullptr) throw std::bad_alloc();
    ::ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, kLargestWindowBits);
  }
  ~ZstdDecoder() override { ::ZSTD_freeDCtx(context_); }

  Step step(Input& input, std::span<char> output) override {
    const std::string_view bytes = input.peek();
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const size_t result = ::ZSTD_decompressStream(context_, &out, &in);
    switch (::ZSTD_getErrorCode(result)) {
      case ZSTD_error_no_error:
        input.skip(in.pos);
        return {out.pos, result == 0};
      case ZSTD_error_memory_allocation:
        throw std::bad_alloc();
      case ZSTD_error_frameParameter_windowTooLarge:
        throw DecodeError(kWindowTooLarge);
      case ZSTD_error_dictionary_wrong:
        throw DecodeError("it needs a dictionary");
      default:
        throw DecodeError(kCorrupt);
    }
  }

 private:
  ZSTD_DCtx* const context_;
};

}  // namespace

std::unique_ptr<Decoder> open_zstd(Input& /*input*/) { return std::make_unique<ZstdDecoder>(); }

}  // namespace sievefs
