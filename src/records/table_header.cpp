#include "sievefs/records/table_header.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>
#include <span>
#include <vector>

#include "sievefs/records/table.h"

namespace sievefs {
namespace {

// kNumber includes dates and times. A year can also be the name of a column.
enum class FieldType : uint8_t { kMissing, kText, kYear, kNumber };
using RowTypes = std::vector<FieldType>;

FieldType classify_field(const std::string& field) {
  static const RE2 missing_value(R"((?i) *(?:|na|n/a|nan|null|none|[-.?]|\\N) *)");
  static const RE2 year(R"( *(?:19|20)\d\d *)");
  static const RE2 number(R"( *[-+]?[.,]?\d[-+\d.,:/%eETZ ]*)");
  if (RE2::FullMatch(field, missing_value)) return FieldType::kMissing;
  if (RE2::FullMatch(field, year)) return FieldType::kYear;
  return RE2::FullMatch(field, number) ? FieldType::kNumber : FieldType::kText;
}

RowTypes classify_fields(const std::vector<std::string>& fields) {
  RowTypes types(fields.size());
  std::ranges::transform(fields, types.begin(), classify_field);
  return types;
}

bool has_numbers(const RowTypes& row) {
  return std::ranges::any_of(row, [](FieldType type) { return type >= FieldType::kYear; });
}

// Returns the field types of the first rows that are not blank.
std::vector<RowTypes> read_field_types(CsvRowReader& reader) {
  constexpr size_t kMaxRowCount = 9;
  std::vector<RowTypes> rows;
  std::vector<std::string> fields;
  while (rows.size() < kMaxRowCount) {
    const std::optional<CsvRow> row = reader.read_row(&fields);
    if (!row) break;
    if (row->width > 0) rows.push_back(classify_fields(fields));
  }
  return rows;
}

// What the field types show about the first of some rows. Both flags can be set.
struct FirstRowEvidence {
  bool suggests_header = false;  // It has text above a column of numbers.
  bool suggests_data = false;    // It has a number above a column of numbers.
};

FirstRowEvidence examine_first_row(std::span<const RowTypes> rows) {
  FirstRowEvidence evidence;
  for (size_t column = 0; column < rows[0].size(); ++column) {
    const auto has_below = [&](FieldType type) {
      return std::ranges::any_of(rows.subspan(1), [&](const RowTypes& row) {
        return column < row.size() && row[column] == type;
      });
    };
    if (has_below(FieldType::kText)) continue;
    const FieldType type = rows[0][column];
    const bool has_years_below = has_below(FieldType::kYear);
    evidence.suggests_header |=
        type == FieldType::kText && (has_years_below || has_below(FieldType::kNumber));
    evidence.suggests_data |=
        type == FieldType::kNumber || (type == FieldType::kYear && has_years_below);
  }
  return evidence;
}

// The '#' lines that have as many fields as the table.
struct HeaderLikeComments {
  std::optional<size_t> first_offset;
  bool has_later_numbers = false;  // A later one could be a row of data, such as `#fff,255`.
};

HeaderLikeComments find_header_like_comments(std::string_view comments, size_t field_count,
                                             const Syntax& syntax) {
  HeaderLikeComments result;
  std::vector<std::string> fields;
  for (size_t offset = 0; offset < comments.size();) {
    const size_t end = std::min(comments.find_first_of("\r\n", offset), comments.size());
    const auto row =
        make_row_reader(comments.substr(offset, end - offset), syntax).read_row(&fields);
    if (row && row->field_count == field_count && row->width * 2 >= field_count) {
      if (result.first_offset) {
        result.has_later_numbers |= has_numbers(classify_fields(fields));
      } else {
        result.first_offset = offset;
      }
    }
    offset = end + 1;
  }
  return result;
}

}  // namespace

bool has_unnamed_last_columns(CsvRowReader reader) {
  const std::vector<RowTypes> rows = read_field_types(reader);
  if (rows.size() < 2 || has_numbers(rows[0])) return false;
  const size_t name_count = std::ranges::count(rows[0], FieldType::kText);
  if (name_count * 2 < rows[0].size()) return false;
  // Text directly above numbers is more likely the real header.
  return has_numbers(rows[1]) || (name_count > 1 && std::ranges::none_of(rows, has_numbers));
}

HeaderChoice choose_header(std::string_view comments, std::string_view rows, const Syntax& syntax) {
  using enum HeaderChoice::Kind;
  CsvRowReader reader = make_row_reader(rows, syntax);
  const std::vector<RowTypes> types = read_field_types(reader);
  if (types.empty()) return {kFirstRow};
  const auto [suggests_header, suggests_data] = examine_first_row(types);
  const auto [offset, has_later_numbers] =
      find_header_like_comments(comments, types[0].size(), syntax);
  if (!offset) return {suggests_data && !suggests_header ? kAmbiguous : kFirstRow};
  if (suggests_header == suggests_data) return {kAmbiguous};
  if (suggests_header) return {kFirstRow};
  return {has_later_numbers ? kAmbiguous : kComment, *offset};
}

std::string normalize_header_fields(std::string_view header, const Syntax& syntax) {
  const char delimiter =
      syntax.dialects.get_delimiter(syntax.dialects.get_primary_index()).value_or(',');
  CsvRowReader reader = make_row_reader(header, syntax);
  std::string normalized;
  std::vector<std::string> fields;
  while (reader.read_row(&fields)) {
    for (const std::string& field : fields) {
      normalized += std::to_string(field.size()) + ':' + field + delimiter;
    }
    normalized.back() = '\n';
  }
  return normalized;
}

}  // namespace sievefs
