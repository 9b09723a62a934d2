#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sievefs/records/csv_row_reader.h"
#include "sievefs/records/scanner.h"

namespace sievefs {

// Returns whether a first row that ends in empty fields is a header, as `a,b,` above `1,2,3` is,
// and not a title that a spreadsheet has padded.
bool has_unnamed_last_columns(CsvRowReader reader);

// Which line is the header of a table that starts with '#' lines.
struct HeaderChoice {
  enum class Kind : uint8_t { kFirstRow, kComment, kAmbiguous };

  Kind kind = Kind::kFirstRow;
  size_t comment_offset = 0;  // For kComment, the offset of that line in `comments`.
};

// `comments` has the '#' lines, and `rows` the text below them, whose syntax is `syntax`.
HeaderChoice choose_header(std::string_view comments, std::string_view rows, const Syntax& syntax);

// Returns a text that is equal for two headers if and only if they have the same fields and
// delimiters.
std::string normalize_header_fields(std::string_view header, const Syntax& syntax);

}  // namespace sievefs
