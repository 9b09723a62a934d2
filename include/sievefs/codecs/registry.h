#pragma once

#include <memory>
#include <string_view>

#include "sievefs/codecs/decoder.h"

namespace sievefs {

// One kind of stream, known by its first bytes.
struct StreamKind {
  std::string_view codec;  // The streams of one file all have the same. Empty if any may hold it.
  std::string_view magic;  // '?' stands for any byte.
  std::unique_ptr<Decoder> (*open)(Input&) = nullptr;
};

// No magic is longer.
inline constexpr size_t kLongestMagic = 10;

// Null if these bytes start no stream.
const StreamKind* find_stream_kind(std::string_view start);

// The number of leading bytes that find_hadoop_stream_kind() examines.
inline constexpr size_t kHadoopProbeBytes = 4 << 10;

// Hadoop's .deflate, .lz4 and .snappy formats have no reliable magic number, so the suffix of
// `path` selects them. Returns null for any other suffix, and if `start` has another codec's magic
// number.
const StreamKind* find_hadoop_stream_kind(std::string_view start, std::string_view path);

// Why a file that starts no stream is not plain all the same; null if it is. A name alone shows
// little, since browsers decompress what they fetch and keep the suffix.
const char* find_obstacle(std::string_view start, std::string_view path);

}  // namespace sievefs
