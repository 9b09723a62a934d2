#include "sievefs/codecs/decoding.h"

#include <utility>

namespace sievefs {

bool Decoding::is_needed(std::string_view start, std::string_view path) {
  return find_stream_kind(start) != nullptr || Utf16Decoder::has_mark(start) ||
         find_hadoop_stream_kind(start, path) != nullptr;
}

Decoding::Decoding(const Decoding& other, std::unique_ptr<Decoder> decoder)
    : input_(other.input_),
      is_compressed_(other.is_compressed_),
      hadoop_kind_(other.hadoop_kind_),
      codec_(other.codec_),
      decoder_(std::move(decoder)),
      knows_charset_(other.knows_charset_),
      utf16_(other.utf16_),
      unconverted_(other.unconverted_),
      staged_(other.staged_.substr(other.staged_at_)),
      position_(other.position_) {}

std::unique_ptr<Decoding> Decoding::copy() const {
  std::unique_ptr<Decoder> decoder = decoder_ ? decoder_->copy() : nullptr;
  if (decoder_ && !decoder) return nullptr;
  return std::unique_ptr<Decoding>(new Decoding(*this, std::move(decoder)));
}

// False at the end of the file.
bool Decoding::open_stream() {
  while (!decoder_) {
    const std::string_view start = input_.peek(kLongestMagic);
    if (start.empty()) return false;
    const StreamKind* kind = hadoop_kind_ != nullptr ? hadoop_kind_ : find_stream_kind(start);
    if (kind != nullptr && codec_.empty()) codec_ = kind->codec;
    const bool may_skip = codec_.empty() || codec_ == "zstd" || codec_ == "lz4";
    if (kind == nullptr || !(kind->codec.empty() ? may_skip : kind->codec == codec_)) {
      throw DecodeError("it is corrupt or cut short where a stream should start");
    }
    decoder_ = kind->open(input_);
  }
  return true;
}

size_t Decoding::decompress(std::span<char> buffer) {
  if (!is_compressed_) {
    const size_t count = input_.peek().copy(buffer.data(), buffer.size());
    input_.skip(count);
    return count;
  }
  while (open_stream()) {
    const uint64_t before = input_.position();
    const Decoder::Step step = decoder_->step(input_, buffer);
    if (step.has_ended) decoder_.reset();
    if (step.made > 0) return step.made;
    if (!step.has_ended && input_.position() == before) throw DecodeError(kCutShort);
  }
  return 0;
}

// For the first bytes, which may be a BOM, and for all of a UTF-16 text. False at the end.
bool Decoding::stage() {
  const size_t had = unconverted_.size();
  unconverted_.resize(knows_charset_ ? 32 << 10 : 2);
  const size_t count = decompress(std::span(unconverted_).subspan(had));
  unconverted_.resize(had + count);
  if (unconverted_.empty()) return false;
  if (!knows_charset_) {
    if (count > 0 && unconverted_.size() < 2) return true;
    knows_charset_ = true;
    if (Utf16Decoder::has_mark(unconverted_)) utf16_.emplace(unconverted_);
  }
  if (utf16_ && count == 0) throw DecodeError("its UTF-16 ends within a character");
  staged_ = utf16_ ? utf16_->convert(unconverted_) : std::exchange(unconverted_, {});
  staged_at_ = 0;
  return true;
}

size_t Decoding::read_some(Fetch fetch, std::span<char> buffer, std::string_view path) {
  input_.attach(fetch);
  if (input_.position() == 0) {
    const std::string_view start = input_.peek(kHadoopProbeBytes);
    hadoop_kind_ = find_hadoop_stream_kind(start, path);
    is_compressed_ = hadoop_kind_ != nullptr || find_stream_kind(start) != nullptr;
  }
  while (staged_at_ == staged_.size() && (!knows_charset_ || utf16_)) {
    if (!stage()) return 0;
  }
  size_t count = staged_.copy(buffer.data(), buffer.size(), staged_at_);
  staged_at_ += count;
  if (count == 0) count = decompress(buffer);
  position_ += count;
  return count;
}

}  // namespace sievefs
