#pragma once

#include <optional>
#include <string_view>

#include "sievefs/plan/plan_options.h"
#include "sievefs/records/csv_row_reader.h"
#include "sievefs/records/scanner.h"

namespace sievefs {

// What the first rows of a table show.
struct TableShape {
  Syntax syntax;
  size_t complete_row_count = 0;  // At most 32 rows are examined.
  bool is_regular = false;        // Those rows all have the same number of fields, and over one.

  // Set if the first row is plainly no header: where the first row that may be one ends.
  std::optional<size_t> better_header_end;
};

// `sample` starts with a row. Its last one counts only if `is_whole`. `default_delimiter` is
// assumed where neither `options` nor the sample shows one.
TableShape examine_table(std::string_view sample, bool is_whole, char default_delimiter,
                         const RecordOptions& options);

// Returns a reader for the most likely dialect of `syntax`, which must outlive it.
CsvRowReader make_row_reader(std::string_view text, const Syntax& syntax);

// Returns those dialects of `syntax` that fit `text` best, going by its quoting and its field
// counts. `text` starts with a row, and is the rest of the table if `is_whole`.
CsvDialects narrow_dialects(std::string_view text, bool is_whole, const Syntax& syntax);

// Whether these lines would be several rows of a table, if quotes were plain text.
bool looks_like_rows(std::string_view lines, const Syntax& syntax);

// Whether these lines end in a lone CR.
bool has_cr_line_ends(std::string_view sample);

}  // namespace sievefs
