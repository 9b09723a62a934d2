#include "sievefs/records/scanner.h"

#include <re2/re2.h>

#include <bit>

#include "sievefs/records/byte_block.h"

namespace sievefs {
namespace {

using Kind = Syntax::Kind;

// Returns the first line of `text` without its line end, truncated to kMaxLookaheadBytes. Returns
// nothing if `text` ends first.
std::optional<std::string_view> get_first_line(std::string_view text) {
  text = text.substr(0, RecordScanner::kMaxLookaheadBytes);
  const size_t end = text.find('\n');
  if (end == std::string_view::npos) {
    return text.size() == RecordScanner::kMaxLookaheadBytes ? std::optional(text) : std::nullopt;
  }
  return text.substr(0, end > 0 && text[end - 1] == '\r' ? end - 1 : end);
}

bool matches_first_line(const RE2& regex, std::string_view text) {
  const std::optional<std::string_view> line = get_first_line(text);
  return line &&
         regex.Match({line->data(), line->size()}, 0, line->size(), RE2::ANCHOR_START, nullptr, 0);
}

}  // namespace

bool RecordScanner::starts_fastq_record(std::string_view rest) {
  const char first = rest.front();
  if (line_ == 0 && (first == '\n' || first == '\r')) return false;
  is_lost_ |= (line_ == 0 && first != '@') || (line_ == 2 && first != '+');
  line_ = (line_ + 1) % 4;
  if (line_ != 1 || is_lost_) return false;
  if (!syntax_.joins_mates) return true;
  const std::optional<std::string_view> name_line = get_first_line(rest);
  return name_line ? !mates_.add_read(*name_line) : !mates_.is_mate_expected();
}

// `rest` is the text after the byte `before`, and is not empty.
bool RecordScanner::starts_record(char before, std::string_view rest) {
  if (before != '\n' && !(before == '\r' && syntax_.cr_ends_line && rest.front() != '\n')) {
    return false;
  }
  if (syntax_.kind == Kind::kFasta) return rest.front() == '>';
  if (syntax_.kind == Kind::kFastq) return starts_fastq_record(rest);
  return !syntax_.record_start || matches_first_line(*syntax_.record_start, rest);
}

void RecordScanner::scan(std::string_view text, absl::FunctionRef<void(size_t)> visit,
                         size_t size) {
  const std::string_view consumed = text.substr(0, size);
  if (consumed.empty()) return;
  if (csv_.is_at_field_start() && starts_record(last_, text)) visit(0);
  for (size_t offset = 0; offset < consumed.size(); offset += ByteBlock::kMaxSize) {
    const std::string_view block = consumed.substr(offset, ByteBlock::kMaxSize);
    uint64_t ends = syntax_.cr_ends_line ? ByteBlock(block).find_bytes('\n', '\r')
                                         : ByteBlock(block).find_bytes('\n');
    if (syntax_.kind == Kind::kCsv) ends = csv_.scan_block(block, ends);
    for (; ends != 0; ends &= ends - 1) {
      const size_t next = offset + std::countr_zero(ends) + 1;
      if (next < consumed.size() && starts_record(text[next - 1], text.substr(next))) visit(next);
    }
  }
  last_ = consumed.back();
}

void RecordScanner::skip(std::string_view text, size_t size) {
  if (syntax_.kind == Kind::kFastq) return scan(text, [](size_t /*start*/) {}, size);
  const std::string_view consumed = text.substr(0, size);
  if (consumed.empty()) return;
  if (syntax_.kind == Kind::kCsv) csv_.skip_text(consumed);
  last_ = consumed.back();
}

bool RecordScanner::is_complete() const {
  // Only the start of the next record shows that one of these has ended.
  if (syntax_.kind == Kind::kFasta || syntax_.record_start) return false;
  const bool ends_line = last_ == '\n' || (last_ == '\r' && syntax_.cr_ends_line);
  return ends_line && csv_.is_at_field_start() && line_ == 0 && !is_lost_ &&
         !mates_.is_mate_expected();
}

}  // namespace sievefs
