#include "sievefs/codecs/suffix.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

namespace sievefs {
namespace {

struct Suffix {
  std::string_view text;
  std::string_view codec;
};

constexpr auto kSuffixes = std::to_array<Suffix>({
    {"gz", "gzip"},
    {"gzip", "gzip"},
    {"bgz", "gzip"},
    {"tgz", "gzip"},
    {"bz2", "bzip2"},
    {"xz", "xz"},
    {"zst", "zstd"},
    {"zstd", "zstd"},
    {"lz4", "lz4"},
    {"7z", "7z"},
    {"br", "brotli"},
    {"lz", "lzip"},
    {"lzma", "lzma"},
    {"lzo", "lzop"},
    {"zip", "zip"},
    {"z", "compress"},
    {"deflate", "deflate"},
    {"snappy", "snappy"},
});

bool is_rotation_mark(char letter) {
  return absl::ascii_isdigit(letter) || letter == '-' || letter == '_';
}

// Takes the last suffix off the name.
std::string take_suffix(std::string_view& path) {
  for (size_t dot = path.find_last_of("./"); dot != std::string_view::npos && path[dot] == '.';
       dot = path.find_last_of("./")) {
    std::string_view suffix = path.substr(dot + 1);
    path = path.substr(0, dot);
    if (std::ranges::all_of(suffix, is_rotation_mark)) continue;
    const size_t dash = suffix.find('-');
    if (dash != std::string_view::npos &&
        std::ranges::all_of(suffix.substr(dash), is_rotation_mark)) {
      suffix = suffix.substr(0, dash);
    }
    return absl::AsciiStrToLower(absl::string_view(suffix.data(), suffix.size()));
  }
  return {};
}

std::string_view codec_of(std::string_view suffix) {
  const auto* found = std::ranges::find(kSuffixes, suffix, &Suffix::text);
  return found == kSuffixes.end() ? "" : found->codec;
}

}  // namespace

std::string_view codec_named_by(std::string_view path) { return codec_of(take_suffix(path)); }

std::string inner_suffix(std::string_view path) {
  const std::string suffix = take_suffix(path);
  return codec_of(suffix).empty() ? suffix : take_suffix(path);
}

}  // namespace sievefs
