#include "sievefs/records/csv_scanner.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "sievefs/records/byte_block.h"

namespace sievefs {
namespace {

constexpr DialectMask kEscapesInQuotes =
    select_by_style(&QuotingStyle::escape_scope, EscapeScope::kInQuotes);
constexpr DialectMask kEscapesEverywhere =
    select_by_style(&QuotingStyle::escape_scope, EscapeScope::kEverywhere);
constexpr DialectMask kSkipsInitialSpaces =
    select_by_style(&QuotingStyle::skips_initial_spaces, true);

// Databases write these letters after a backslash. Any other letter, as in C:\Users, is a path.
bool is_escape_letter(char byte) { return std::string_view("bfnrtuvxNZ").contains(byte); }

// Sets bit i to the parity of bits 0 to i.
uint64_t compute_prefix_xor(uint64_t bits) {
#pragma GCC unroll 6
  for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

DialectMask select_if(bool condition, DialectMask mask) { return mask & -DialectMask{condition}; }

}  // namespace

CsvScanner::CsvScanner(const CsvDialects& dialects) : dialects_(dialects) {
  restrict_dialects(dialects.candidates);
}

void CsvScanner::restrict_dialects(DialectMask mask) {
  const DialectMask candidates = dialects_.candidates &= mask;
  dialects_.preferred &= mask;
  if (dialects_.preferred == 0) dialects_.preferred = candidates;
  alternatives_ &= mask;
  if (alternatives_ == 0) alternative_field_count_ = 0;
  const unsigned primary_index = dialects_.get_primary_index();
  const bool uses_single_quotes = (kSingleQuoteDialects >> primary_index & 1) != 0;
  primary_quote_dialects_ =
      candidates & (uses_single_quotes ? kSingleQuoteDialects : ~kSingleQuoteDialects);
  primary_quote_ = uses_single_quotes ? '\'' : dialects_.quote.value_or('\n');
  secondary_quote_ = uses_single_quotes ? '"' : '\'';
  if (candidates == primary_quote_dialects_) secondary_quote_ = primary_quote_;
  const bool has_escapes = (candidates & (kEscapesInQuotes | kEscapesEverywhere)) != 0;
  escape_ = has_escapes ? dialects_.escape : primary_quote_;
  const bool has_one_delimiter =
      (candidates & ~select_by_delimiters(1 << primary_index % kDelimiterCount)) == 0;
  common_delimiter_ =
      has_one_delimiter ? dialects_.get_delimiter(primary_index).value_or('\n') : '\n';
}

void CsvScanner::eliminate_dialects(DialectMask violated) {
  // So many well-formed fields in another dialect show that the first rows were misleading.
  constexpr uint64_t kMinAlternativeFieldCount = 8;
  if (alternative_field_count_ >= kMinAlternativeFieldCount && (alternatives_ & ~violated) != 0 &&
      (dialects_.preferred & ~violated) == 0) {
    dialects_.preferred = std::exchange(alternatives_, 0);
  }
  for (unsigned i = 0; i < kDelimiterCount; ++i) {
    const DialectMask preferred = dialects_.preferred & select_by_delimiters(1 << i);
    if ((preferred & ~violated) == 0) violated &= ~preferred;
  }
  if ((violated & dialects_.candidates) != 0) restrict_dialects(~violated);
}

// A quote opens a field at the field's start, or directly after a closing quote, which is how a
// doubled quote is parsed. Any other quote outside a quoted field is plain text, as in `5" disk`.
void CsvScanner::consume_byte(char byte) {
  const DialectMask escaped = after_escape_;
  const DialectMask quote = (select_if(byte == dialects_.quote, ~kSingleQuoteDialects) |
                             select_if(byte == '\'', kSingleQuoteDialects)) &
                            ~escaped;
  const DialectMask separator = dialects_.select_by_separator(byte) & ~escaped & ~quoted_;
  DialectMask violated = after_closing_quote_ & ~quote & ~separator;
  if (escaped != 0 && absl::ascii_isalpha(byte) && !is_escape_letter(byte)) {
    violated |= escaped & kEscapesEverywhere;
  }
  const DialectMask completed = after_closing_quote_ & separator & dialects_.candidates;
  if (completed != 0 && (completed & dialects_.preferred) == 0) {
    alternatives_ |= completed;
    ++alternative_field_count_;
  }
  const DialectMask opened = quote & ~quoted_ & (field_start_ | after_closing_quote_);
  after_escape_ = select_if(byte == dialects_.escape,
                            (kEscapesEverywhere | (kEscapesInQuotes & quoted_)) & ~escaped);
  after_closing_quote_ = quote & quoted_;
  has_closed_quote_ |= after_closing_quote_;
  quoted_ = (quoted_ ^ after_closing_quote_) | opened;
  field_start_ = separator | select_if(byte == ' ', field_start_ & kSkipsInitialSpaces);
  if ((violated & dialects_.candidates) != 0) eliminate_dialects(violated);
}

// `text` must not be empty, and its last byte other than a space must not be escaped.
inline void CsvScanner::update_field_start(std::string_view text) {
  DialectMask field_start = dialects_.select_by_separator(text.back());
  if (text.back() == ' ') {
    const size_t index = text.find_last_not_of(' ');
    field_start |= kSkipsInitialSpaces &
                   (index == std::string_view::npos ? field_start_
                                                    : dialects_.select_by_separator(text[index]));
  }
  field_start_ = field_start & ~quoted_;
}

// `text` must contain no quote or escape character of a candidate.
void CsvScanner::consume_plain_text(std::string_view text) {
  if (!text.empty() && (after_closing_quote_ | after_escape_) != 0) {
    consume_byte(text.front());
    text.remove_prefix(1);
  }
  if (text.empty()) return;
  after_closing_quote_ = after_escape_ = 0;
  update_field_start(text);
}

// Returns whether the secondary quotes and escape characters at `rare_bytes` are plain text in
// every dialect, as in "it's" and "a\tb".
[[gnu::noinline]] bool CsvScanner::can_ignore_bytes(std::string_view text,
                                                    uint64_t rare_bytes) const {
  const DialectMask secondary = dialects_.candidates & ~primary_quote_dialects_;
  for (; rare_bytes != 0; rare_bytes &= rare_bytes - 1) {
    const size_t index = std::countr_zero(rare_bytes);
    if (text[index] == escape_) {
      if (index + 1 == text.size()) return false;
      const char next = text[index + 1];
      const bool escapes_everywhere = (dialects_.candidates & kEscapesEverywhere) != 0;
      if (!(escapes_everywhere ? is_escape_letter(next) : absl::ascii_isalnum(next))) return false;
      if (next == dialects_.stated_delimiter || next == dialects_.quote) return false;
    } else if (index == 0 || text[index - 1] == ' ' ||
               ((quoted_ | dialects_.select_by_separator(text[index - 1])) & secondary) != 0) {
      return false;
    }
  }
  return true;
}

// The fast path. If all dialects with the primary quote are in the same state and every quote is
// at a field boundary, the parity of the quotes gives the state. Consumes blocks of `text` while
// that holds, and returns their size. If `line_ends` is not 0, `text` must be one block, and the
// line ends that are inside quotes are removed from it.
inline size_t CsvScanner::scan_well_formed_blocks(std::string_view text, uint64_t& line_ends) {
  const DialectMask primary = primary_quote_dialects_;
  const DialectMask secondary = dialects_.candidates & ~primary;
  uint64_t is_quoted = (quoted_ & primary) != 0;
  uint64_t is_closed = (after_closing_quote_ & primary) != 0;
  uint64_t is_field_start = (primary & ~field_start_) == 0;
  const DialectMask unexpected = after_escape_ | (after_closing_quote_ ^ (primary & -is_closed)) |
                                 ((quoted_ & primary) ^ (primary & -is_quoted)) |
                                 select_if(line_ends != 0, quoted_ & secondary);
  if ((unexpected & dialects_.candidates) != 0) return 0;

  size_t size = 0;
  uint64_t inside = 0;
  uint64_t all_closing_quotes = 0;
  while (size < text.size()) {
    const std::string_view bytes = text.substr(size, ByteBlock::kMaxSize);
    const ByteBlock block(bytes);
    const uint64_t primary_quotes = block.find_bytes(primary_quote_);
    const uint64_t rare_bytes = block.find_bytes(secondary_quote_, escape_) & ~primary_quotes;
    if (rare_bytes != 0 && !can_ignore_bytes(bytes, rare_bytes)) break;
    const uint64_t quotes = dialects_.quote ? primary_quotes : 0;
    const uint64_t separators = block.find_bytes(common_delimiter_, '\n', '\r');
    inside = compute_prefix_xor(quotes) ^ -is_quoted;
    const uint64_t closing_quotes = quotes & ~inside;
    const uint64_t after_closing = (closing_quotes << 1 | is_closed) & block.get_valid_bits();
    const uint64_t misplaced =
        (quotes & inside & ~(separators << 1 | is_field_start) & ~after_closing) |
        (after_closing & ~separators & ~quotes);
    if (misplaced != 0) break;
    is_quoted = inside >> 63;
    is_closed = closing_quotes >> (bytes.size() - 1);
    is_field_start = separators >> 63;
    all_closing_quotes |= closing_quotes;
    size += bytes.size();
  }
  if (size == 0) return 0;

  quoted_ = (quoted_ & secondary) | (primary & -is_quoted);
  after_closing_quote_ = primary & -is_closed;
  after_escape_ = 0;
  has_closed_quote_ |= select_if(all_closing_quotes != 0, primary);
  continuing_ |= select_if(secondary != 0 && (line_ends & inside) != 0, primary);
  update_field_start(text.substr(0, size));
  line_ends &= ~inside;
  return size;
}

[[gnu::noinline]] uint64_t CsvScanner::scan_special_bytes(std::string_view text,
                                                          uint64_t line_ends) {
  uint64_t special_bytes =
      ByteBlock(text).find_bytes(primary_quote_, secondary_quote_, escape_) | line_ends;
  uint64_t row_ends = 0;
  size_t offset = 0;
  for (; special_bytes != 0; special_bytes &= special_bytes - 1) {
    const size_t index = std::countr_zero(special_bytes);
    consume_plain_text(text.substr(offset, index - offset));
    if ((line_ends >> index & 1) != 0) {
      const DialectMask continuing = (quoted_ | after_escape_) & dialects_.candidates;
      if (continuing == 0) row_ends |= uint64_t{1} << index;
      if (continuing != dialects_.candidates) continuing_ |= continuing;
    }
    consume_byte(text[index]);
    offset = index + 1;
  }
  consume_plain_text(text.substr(offset));
  return row_ends;
}

[[gnu::flatten]] uint64_t CsvScanner::scan_block(std::string_view text, uint64_t line_ends) {
  return scan_well_formed_blocks(text, line_ends) > 0 ? line_ends
                                                      : scan_special_bytes(text, line_ends);
}

[[gnu::flatten]] void CsvScanner::skip_text(std::string_view text) {
  std::string_view plain_prefix = text;
  for (const char byte : {primary_quote_, secondary_quote_, escape_}) {
    plain_prefix = plain_prefix.substr(0, plain_prefix.find(byte));
  }
  consume_plain_text(plain_prefix);
  text.remove_prefix(plain_prefix.size());
  for (uint64_t line_ends = 0; !text.empty();) {
    text.remove_prefix(scan_well_formed_blocks(text, line_ends));
    const std::string_view block = text.substr(0, ByteBlock::kMaxSize);
    if (!block.empty()) scan_special_bytes(block, line_ends);
    text.remove_prefix(block.size());
  }
}

// Another dialect shows that the table is complete only if it has read a quoted field.
bool CsvScanner::is_in_quotes() const {
  if (((dialects_.preferred | alternatives_) & ~quoted_ & has_closed_quote_) != 0) return false;
  for (unsigned i = 0; i < kDelimiterCount; ++i) {
    const DialectMask preferred = dialects_.preferred & select_by_delimiters(1 << i);
    if (preferred != 0 && (preferred & ~quoted_) == 0) return true;
  }
  return false;
}

}  // namespace sievefs
