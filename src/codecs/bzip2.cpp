#include <bzlib.h>

#include "sievefs/codecs/decoder.h"

namespace sievefs {
namespace {

class Bzip2Decoder : public Decoder {
 public:
  Bzip2Decoder() {
    if (::BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decoder() override { ::BZ2_bzDecompressEnd(&stream_); }

  Step step(Input& input, std::span<char> output) override {
    const std::string_view bytes = input.peek();
    stream_.next_in = const_cast<char*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = output.data();
    stream_.avail_out = output.size();
    const int status = ::BZ2_bzDecompress(&stream_);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    if (status != BZ_OK && status != BZ_STREAM_END) throw DecodeError(kCorrupt);
    input.skip(bytes.size() - stream_.avail_in);
    return {output.size() - stream_.avail_out, status == BZ_STREAM_END};
  }

 private:
  bz_stream stream_{};
};

}  // namespace

std::unique_ptr<Decoder> open_bzip2(Input& /*input*/) { return std::make_unique<Bzip2Decoder>(); }

}  // namespace sievefs
