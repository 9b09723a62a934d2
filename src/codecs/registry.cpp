#include "sievefs/codecs/registry.h"

#include <algorithm>
#include <array>

#include "sievefs/codecs/suffix.h"
#include "sievefs/codecs/utf16.h"

namespace sievefs {
namespace {

using namespace std::string_view_literals;

// zstd and lz4 share a kind of frame that holds no text. pzstd starts a file with one.
std::unique_ptr<Decoder> skip_frame(Input& input) {
  input.discard(little_endian(input.take(8).substr(4)));
  return nullptr;
}

constexpr StreamKind kSkippable{"", "?\x2a\x4d\x18", skip_frame};

constexpr auto kKinds = std::to_array<StreamKind>({
    {"gzip", "\x1f\x8b\x08", open_gzip},
    {"bzip2", "BZh?1AY&SY", open_bzip2},
    {"bzip2", "BZh?\x17\x72\x45\x38\x50\x90", open_bzip2},  // An empty stream.
    {"xz", "\xfd\x37zXZ\0"sv, open_xz},
    {"zstd", "\x28\xb5\x2f\xfd", open_zstd},
    {"lz4", "\x04\x22\x4d\x18", open_lz4},
    {"lz4", "\x02\x21\x4c\x18", open_legacy_lz4},
});

constexpr auto kHadoopKinds = std::to_array<StreamKind>({
    {"deflate", "", open_zlib},
    {"lz4", "", open_hadoop_lz4},
    {"snappy", "", open_hadoop_snappy},
});

// Among the bytes that both have.
size_t count_differences(std::string_view start, std::string_view magic) {
  size_t differences = 0;
  for (size_t i = 0; i < std::min(start.size(), magic.size()); ++i) {
    if (magic[i] != '?' && magic[i] != start[i]) ++differences;
  }
  return differences;
}

bool starts(std::string_view start, const StreamKind& kind) {
  return start.size() >= kind.magic.size() && count_differences(start, kind.magic) == 0;
}

}  // namespace

const StreamKind* find_stream_kind(std::string_view start) {
  for (const StreamKind& kind : kKinds) {
    if (starts(start, kind)) return &kind;
  }
  return starts(start, kSkippable) && (start[0] & 0xf0) == 0x50 ? &kSkippable : nullptr;
}

const StreamKind* find_hadoop_stream_kind(std::string_view start, std::string_view path) {
  const auto* kind = std::ranges::find(kHadoopKinds, codec_named_by(path), &StreamKind::codec);
  if (kind == kHadoopKinds.end() || start.empty() || find_stream_kind(start) != nullptr) {
    return nullptr;
  }
  // Text that is named .lz4 stays text, like text that is named .gz. Block headers contain NULs.
  const bool is_text =
      !start.substr(0, kHadoopProbeBytes).contains('\0') || Utf16Decoder::has_mark(start);
  return kind->codec == "lz4" && is_text ? nullptr : kind;
}

const char* find_obstacle(std::string_view start, std::string_view path) {
  constexpr const char* kLacking =
      "sievefs lacks its codec; it has gzip, bzip2, xz, zstd, lz4, and Hadoop's snappy and deflate";
  if (start.empty()) return nullptr;
  // compress(1) can write thousands of bytes with no NUL, which would pass for text.
  if (start.starts_with("\x1f\x9d")) return kLacking;
  const std::string_view codec = codec_named_by(path);
  bool has_codec = codec.empty();
  for (const StreamKind& kind : kKinds) {
    if (kind.codec != codec) continue;
    has_codec = true;
    const bool is_short = start.size() < kind.magic.size();
    if (count_differences(start, kind.magic) <= (is_short ? 0 : 1)) {
      return is_short ? kCutShort : kCorrupt;
    }
  }
  return has_codec ? nullptr : kLacking;
}

}  // namespace sievefs
