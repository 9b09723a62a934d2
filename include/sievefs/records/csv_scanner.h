#pragma once

#include <cstdint>
#include <string_view>

#include "sievefs/records/csv_dialects.h"

namespace sievefs {

// Parses a table in all candidate dialects at once, with one bit of each state mask per dialect.
// It starts at the start of a row, and eliminates each dialect that the text violates. A copy
// continues from the same offset.
class CsvScanner {
 public:
  explicit CsvScanner(const CsvDialects& dialects);

  // Consumes `text`, which has 1 to 64 bytes. `line_ends` has bit i set if byte i ends a line.
  // Returns those bits of `line_ends` that end a row in every remaining dialect.
  uint64_t scan_block(std::string_view text, uint64_t line_ends);

  // Consumes `text`, of any size, without finding its rows.
  void skip_text(std::string_view text);

  // Returns the dialects that have not been eliminated.
  const CsvDialects& get_dialects() const { return dialects_; }

  // Eliminates all dialects outside `mask`, which must include a candidate.
  void restrict_dialects(DialectMask mask);

  // Eliminates the dialects in which the text ends inside a quoted field.
  void eliminate_unclosed_dialects() { eliminate_dialects(quoted_); }

  // Returns the dialects that did not end a row at a line end where another dialect did.
  DialectMask get_continuing_dialects() const { return continuing_; }

  // Returns whether the last byte was a separator in every remaining dialect.
  bool is_at_field_start() const { return (dialects_.candidates & ~field_start_) == 0; }

  // Returns whether the text ends inside a quoted field, going by the preferred dialects.
  bool is_in_quotes() const;

 private:
  size_t scan_well_formed_blocks(std::string_view text, uint64_t& line_ends);
  uint64_t scan_special_bytes(std::string_view text, uint64_t line_ends);
  bool can_ignore_bytes(std::string_view text, uint64_t rare_bytes) const;
  void consume_byte(char byte);
  void consume_plain_text(std::string_view text);
  void update_field_start(std::string_view text);
  void eliminate_dialects(DialectMask violated);

  CsvDialects dialects_;

  // These are derived from dialects_. A byte that no candidate uses is replaced by primary_quote_.
  DialectMask primary_quote_dialects_ = 0;
  char primary_quote_ = 0;
  char secondary_quote_ = 0;
  char escape_ = 0;
  char common_delimiter_ = 0;  // LF if the candidates have several delimiters.

  DialectMask quoted_ = 0;
  DialectMask after_closing_quote_ = 0;
  DialectMask after_escape_ = 0;
  DialectMask field_start_ = ~DialectMask{0};
  DialectMask has_closed_quote_ = 0;
  DialectMask continuing_ = 0;

  // The candidates that have read a quoted field where no preferred dialect did, and how often.
  DialectMask alternatives_ = 0;
  uint64_t alternative_field_count_ = 0;
};

}  // namespace sievefs
