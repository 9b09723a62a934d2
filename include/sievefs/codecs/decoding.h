#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sievefs/codecs/decoder.h"
#include "sievefs/codecs/registry.h"
#include "sievefs/codecs/utf16.h"

namespace sievefs {

// Reads a file's text from its start: decompressed if its content says so, then from UTF-16 if that
// has a BOM. It holds no descriptor, so each call is told how to fetch the file's bytes. Calls
// throw DecodeError, after which the object is of no use.
class Decoding {
 public:
  // Whether a file must be decoded. `start` is its first kHadoopProbeBytes or more, or all of it.
  // `path` selects Hadoop's formats by suffix; if it is empty, only the content is examined.
  static bool is_needed(std::string_view start, std::string_view path = {});

  Decoding() = default;
  Decoding& operator=(const Decoding&) = delete;
  ~Decoding() = default;

  // Some bytes; none only at the end. It stops where a compressed stream does. `path` is as for
  // is_needed(), and only the first call uses it.
  size_t read_some(Fetch fetch, std::span<char> buffer, std::string_view path = {});

  // How much text it has given.
  uint64_t position() const { return position_; }

  // One that goes on from here. Null if the current stream's decoder cannot save its state.
  std::unique_ptr<Decoding> copy() const;

 private:
  Decoding(const Decoding& other, std::unique_ptr<Decoder> decoder);

  bool open_stream();
  size_t decompress(std::span<char> buffer);
  bool stage();

  Input input_;
  bool is_compressed_ = false;
  const StreamKind* hadoop_kind_ = nullptr;  // If set, the kind of every stream in the file.
  std::string_view codec_;
  std::unique_ptr<Decoder> decoder_;  // Null between streams.

  bool knows_charset_ = false;
  std::optional<Utf16Decoder> utf16_;
  std::string unconverted_;
  std::string staged_;  // Text that is yet to be given, from `staged_at_` on.
  size_t staged_at_ = 0;
  uint64_t position_ = 0;
};

}  // namespace sievefs
