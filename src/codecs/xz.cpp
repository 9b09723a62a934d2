#include <lzma.h>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

// It reads all of a file's streams, since the library knows what may lie between them.
class XzDecoder : public Decoder {
 public:
  XzDecoder() {
    constexpr uint64_t kMostMemory = (uint64_t{1} << kLargestWindowBits) + (1 << 20);
    check(::lzma_stream_decoder(&stream_, kMostMemory,
                                LZMA_CONCATENATED | LZMA_TELL_UNSUPPORTED_CHECK));
  }
  ~XzDecoder() override { ::lzma_end(&stream_); }

  Step step(Input& input, std::span<char> output) override {
    const std::string_view bytes = input.peek();
    stream_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(output.data());
    stream_.avail_out = output.size();
    const lzma_ret status = ::lzma_code(&stream_, bytes.empty() ? LZMA_FINISH : LZMA_RUN);
    check(status);
    input.skip(bytes.size() - stream_.avail_in);
    return {output.size() - stream_.avail_out, status == LZMA_STREAM_END};
  }

 private:
  static void check(lzma_ret status) {
    if (status == LZMA_OK || status == LZMA_STREAM_END) return;
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_MEMLIMIT_ERROR) throw DecodeError(kWindowTooLarge);
    throw DecodeError(status == LZMA_BUF_ERROR ? kCutShort : kCorrupt);
  }

  lzma_stream stream_{};
};

}  // namespace

std::unique_ptr<Decoder> open_xz(Input& /*input*/) { return std::make_unique<XzDecoder>(); }

}  // namespace sievefs
