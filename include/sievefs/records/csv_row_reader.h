#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/records/csv_dialects.h"

namespace sievefs {

struct CsvRow {
  size_t field_count = 1;

  // The number of fields up to the last that is not empty; 0 for a blank row. Spreadsheets pad a
  // title with empty fields.
  size_t width = 0;

  size_t end_offset = 0;
  bool has_line_end = false;
  bool uses_quoting = false;  // It contains a quoted field or an escaped line end.
  bool has_text_after_quote = false;
  bool ends_in_quotes = false;
};

// Parses text in memory into rows and fields, in one dialect. It is much slower than CsvScanner.
class CsvRowReader {
 public:
  // `text` and `dialects` must outlive the reader.
  CsvRowReader(std::string_view text, const CsvDialects& dialects, unsigned dialect_index,
               bool cr_ends_line);

  // Returns nothing at the end of the text. Stores the unquoted fields in `fields`, if not null.
  std::optional<CsvRow> read_row(std::vector<std::string>* fields = nullptr);

 private:
  void read_quoted_text();
  void read_escaped_byte();
  void append_text(size_t begin);

  const std::string_view text_;
  const CsvDialects& dialects_;
  const DialectMask dialect_;
  const QuotingStyle style_;
  const std::optional<char> delimiter_;
  const std::optional<char> quote_;
  const bool cr_ends_line_;
  std::array<bool, 256> ends_plain_text_{};

  size_t offset_ = 0;
  CsvRow row_;
  std::vector<std::string>* fields_ = nullptr;
};

}  // namespace sievefs
