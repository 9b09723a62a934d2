#include "sievefs/records/binary_content.h"

#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/utf8.h"
#include "sievefs/codecs/registry.h"

namespace sievefs {
namespace {

using namespace std::string_view_literals;

// ASCII text in UTF-16 or UTF-32 has a NUL in at least every second byte.
bool looks_like_wide_text(std::string_view start) {
  const auto is_ascii_text = [](char byte) {
    return (byte >= ' ' && byte <= '~') || "\t\r\n"sv.contains(byte);
  };
  if (start.starts_with("\0\0\xfe\xff"sv)) return true;
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  const ptrdiff_t nul_count = std::ranges::count(start, '\0');
  const ptrdiff_t text_count = std::ranges::count_if(start, is_ascii_text);
  return nul_count >= text_count && nul_count <= 3 * text_count + 1 &&
         (nul_count + text_count) * 10 >= std::ssize(start) * 9 && !start.contains("\0\0\0\0"sv);
}

}  // namespace

std::string describe_metadata_file(std::string_view start, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto describe = [](std::string_view kind, std::string_view glob) {
    return fmt::format("is {}, which has no records; give --exclude '{}'{}", kind, glob,
                       glob.starts_with('.') ? " or --skip-hidden" : "");
  };
  if (name.ends_with(".crc") && start.starts_with("crc\0"sv)) {
    return describe("a checksum file of Hadoop or Spark",
                    name.starts_with('.') ? ".*.crc" : "*.crc");
  }
  if (name.starts_with("._") && start.starts_with("\0\x05\x16\x07"sv)) {
    return describe("an AppleDouble metadata file of macOS", "._*");
  }
  if (name == ".DS_Store" && start.contains('\0')) {
    return describe("a Finder metadata file of macOS", ".DS_Store");
  }
  return {};
}

std::string describe_binary_text(std::string_view start) {
  if (const StreamKind* kind = find_stream_kind(start)) {
    return fmt::format(
        "is compressed twice: its decoded content is {} data; decompress the file once, or exclude "
        "it",
        kind->codec.empty() ? "compressed" : kind->codec);
  }
  if (!start.contains('\0')) return {};
  if (looks_like_wide_text(start)) {
    return "is binary, and looks like UTF-32, or UTF-16 without a BOM; convert it to UTF-8 with "
           "iconv, or exclude it";
  }
  return "is binary, so its split has no records; exclude it, or take the files from list0/ or "
         "tar/, or from `sievefs cat` with --paths or --tar; if it is text that contains NULs, "
         "give --records lines";
}

}  // namespace sievefs
