#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sievefs {

// A dialect is one of 8 delimiters combined with one of 8 quoting styles. Its index is
// style_index * 8 + delimiter_index, and a DialectMask has that bit set.
using DialectMask = uint64_t;

inline constexpr unsigned kDelimiterCount = 8;
inline constexpr std::string_view kKnownDelimiters = ",;\t|^~\x01";

// The delimiter index of --delimiter. Without that option it stands for any uncommon delimiter.
inline constexpr unsigned kOtherDelimiterIndex = 7;

enum class EscapeScope : uint8_t { kNowhere, kInQuotes, kEverywhere };

// In every style, two quotes inside a quoted field stand for one.
struct QuotingStyle {
  bool uses_single_quotes = false;
  EscapeScope escape_scope = EscapeScope::kNowhere;
  bool skips_initial_spaces = false;

  bool operator==(const QuotingStyle&) const = default;
};

// The most common style comes first.
inline constexpr std::array<QuotingStyle, 8> kQuotingStyles{{
    {false, EscapeScope::kNowhere, false},     // RFC 4180
    {false, EscapeScope::kInQuotes, false},    // Spark
    {false, EscapeScope::kEverywhere, false},  // MySQL, PostgreSQL and Python's escapechar
    {false, EscapeScope::kNowhere, true},
    {false, EscapeScope::kInQuotes, true},
    {true, EscapeScope::kNowhere, false},
    {true, EscapeScope::kEverywhere, false},
    {true, EscapeScope::kNowhere, true},
}};

constexpr DialectMask make_dialect_mask(unsigned delimiter_index, unsigned style_index) {
  return DialectMask{1} << (style_index * kDelimiterCount + delimiter_index);
}

// Returns all dialects of the delimiters in `delimiter_mask`, which has a bit for each index.
constexpr DialectMask select_by_delimiters(uint8_t delimiter_mask) {
  return delimiter_mask * DialectMask{0x0101010101010101};
}

// Returns all dialects whose quoting style has `value` in `field`.
template <typename Value>
constexpr DialectMask select_by_style(Value QuotingStyle::* field, Value value) {
  DialectMask mask = 0;
  for (unsigned i = 0; i < kQuotingStyles.size(); ++i) {
    if (kQuotingStyles[i].*field == value) mask |= make_dialect_mask(0, i) * 0xff;
  }
  return mask;
}

inline constexpr DialectMask kSingleQuoteDialects =
    select_by_style(&QuotingStyle::uses_single_quotes, true);

// For each byte, the mask of the delimiter indexes under which that byte ends a field.
inline constexpr auto kDelimiterMasks = [] {
  std::array<uint8_t, 256> masks{};
  for (size_t byte = 0; byte < masks.size(); ++byte) {
    const bool is_uncommon_delimiter =
        byte < ' ' || byte > '~' ||
        std::string_view(" !#$%&*+:=@").contains(static_cast<char>(byte));
    if (is_uncommon_delimiter) masks[byte] = 1 << kOtherDelimiterIndex;
  }
  for (size_t i = 0; i < kKnownDelimiters.size(); ++i) {
    masks[static_cast<unsigned char>(kKnownDelimiters[i])] = 1 << i;
  }
  masks['\n'] = masks['\r'] = 0xff;
  return masks;
}();

// The dialects in which one table may be written.
struct CsvDialects {
  DialectMask candidates = 1;

  // The candidates that fit the first rows best; never empty. Malformed quoting eliminates one of
  // them only if another with the same delimiter accepts it, since CSV readers are lenient.
  DialectMask preferred = 1;

  std::optional<char> stated_delimiter = {};
  std::optional<char> quote = '"';  // For the styles that do not use single quotes.
  char escape = '\\';

  // For each delimiter index, the number of fields in the first row.
  std::array<uint32_t, kDelimiterCount> field_counts = {};

  // Returns the index of the most likely dialect.
  unsigned get_primary_index() const { return std::countr_zero(preferred); }

  // Returns nothing if the dialect stands for any uncommon delimiter.
  std::optional<char> get_delimiter(unsigned dialect_index) const {
    const unsigned index = dialect_index % kDelimiterCount;
    return index == kOtherDelimiterIndex ? stated_delimiter : kKnownDelimiters[index];
  }

  // Returns the dialects in which an unquoted `byte` ends a field.
  DialectMask select_by_separator(char byte) const {
    if (!stated_delimiter) {
      return select_by_delimiters(kDelimiterMasks[static_cast<unsigned char>(byte)]);
    }
    return byte == *stated_delimiter || byte == '\n' || byte == '\r' ? ~DialectMask{0} : 0;
  }

  bool operator==(const CsvDialects&) const = default;
};

// The advice in every error about a table whose rows cannot be found.
inline constexpr std::string_view kDialectAdvice =
    "state its dialect with --delimiter, --quote and --escape (--quote none if quotes are plain "
    "text), or give --records lines";

}  // namespace sievefs
