#include "sievefs/records/document_detector.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "sievefs/base/utf8.h"
#include "sievefs/records/member_text.h"

namespace sievefs {
namespace {

constexpr std::string_view kWhitespace = " \t\r\n";

// Finds out whether a JSON value continues past a line end.
class JsonLineChecker {
 public:
  // If `allows_extensions`, text that is not JSON, such as a comment, does not end the check.
  explicit JsonLineChecker(bool allows_extensions) : allows_extensions_(allows_extensions) {}

  void consume_text(std::string_view text) {
    for (size_t i = 0; i < text.size() && !result_; ++i) consume_byte(text[i]);
  }

  // Returns nothing while every line has been a complete value.
  std::optional<bool> get_result() const { return result_; }

  bool has_complete_line() const { return has_complete_line_; }

 private:
  void consume_byte(char byte) {
    if (is_in_string_) {
      if (byte == '\n') result_ = false;
      is_in_string_ = is_escaped_ || byte != '"';
      is_escaped_ = !is_escaped_ && byte == '\\';
    } else if (byte == '\n') {
      is_after_inner_line_end_ = depth_ > 0;
      has_complete_line_ |= depth_ == 0 && last_token_byte_ != 0;
    } else if (is_after_inner_line_end_ && !kWhitespace.contains(byte)) {
      // After a truncated line of JSON Lines, the next value follows with no separator.
      result_ = std::string_view("{[,:").contains(last_token_byte_) ||
                std::string_view(",:]}").contains(byte) || (allows_extensions_ && byte != '{');
      if (has_complete_line_ && byte == '{' && last_token_byte_ != '[') result_ = false;
    } else if (!kWhitespace.contains(byte)) {
      consume_token_byte(byte);
    }
  }

  void consume_token_byte(char byte) {
    // The letters are those of true, false, null, NaN and Infinity.
    constexpr std::string_view kTokenBytes = "\"{}[],:0123456789+-.EtruefalsnNIiy";
    last_token_byte_ = byte;
    is_in_string_ = byte == '"';
    if (byte == '{' || byte == '[') ++depth_;
    if (byte == '}' || byte == ']') --depth_;
    if (depth_ < 0 || (!allows_extensions_ && !kTokenBytes.contains(byte))) result_ = false;
  }

  const bool allows_extensions_;
  int64_t depth_ = 0;
  char last_token_byte_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool is_after_inner_line_end_ = false;
  bool has_complete_line_ = false;
  std::optional<bool> result_;
};

// `offset` is that of the first byte after the BOM and any whitespace.
bool is_json_document(MemberText& text, size_t offset, std::string_view suffix) {
  const bool has_json_suffix = suffix.ends_with("json") || suffix == "jsonc" || suffix == "json5";
  const std::string_view start = std::string_view(text.start()).substr(offset);
  if (has_json_suffix && (start.starts_with("//") || start.starts_with("/*"))) return true;
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  // The first line of JSON Lines can be truncated. An indented document has no second line like it.
  if ((suffix == "jsonl" || suffix == "ndjson") && start.starts_with('{') &&
      start.substr(std::min(start.find('\n'), start.size())).starts_with("\n{\"")) {
    return false;
  }
  JsonLineChecker checker(has_json_suffix);
  checker.consume_text(start);
  // A first line that is longer than the preamble is read to its end.
  constexpr uint64_t kMaxFirstLineBytes = 1 << 30;
  for (uint64_t begin = text.start().size();
       !checker.get_result() && !checker.has_complete_line() && begin < kMaxFirstLineBytes;) {
    const uint64_t previous_begin = begin;
    text.stream(begin, begin * 2, [&](std::string_view part) {
      checker.consume_text(part);
      begin += part.size();
    });
    if (begin == previous_begin) break;
  }
  return checker.get_result().value_or(false);
}

bool is_xml_document(std::string_view start, std::string_view suffix) {
  constexpr auto kSuffixes = std::to_array<std::string_view>(
      {"atom", "gpx", "htm", "html", "kml", "osm", "rdf", "rss", "svg", "xhtml", "xml", "xsd"});
  if (start.size() < 2 || start[0] != '<') return false;
  if (std::ranges::contains(kSuffixes, suffix)) return true;
  if (start.starts_with("<?xml") || start.starts_with("<!")) return true;
  // The first line is only the start tag of the root element.
  std::string_view line = start.substr(0, start.find('\n'));
  line = line.substr(0, line.find_last_not_of(kWhitespace) + 1);
  return absl::ascii_isalpha(start[1]) && line.find('>') == line.size() - 1 &&
         !line.ends_with("/>");
}

}  // namespace

bool is_document(MemberText& text, std::string_view suffix) {
  const std::string_view preamble = text.start();
  const size_t offset = preamble.find_first_not_of(
      kWhitespace, preamble.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (offset == std::string_view::npos) return false;
  const std::string_view start = preamble.substr(offset);
  return start.starts_with("WARC/") || is_xml_document(start, suffix) ||
         is_json_document(text, offset, suffix);
}

}  // namespace sievefs
