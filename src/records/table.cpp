#include "sievefs/records/table.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <tuple>
#include <vector>

#include "sievefs/records/table_header.h"

namespace sievefs {
namespace {

constexpr size_t kMaxSampleRows = 32;
constexpr size_t kNoOffset = std::string_view::npos;
constexpr unsigned kCommonDelimiterCount = 4;  // Comma, semicolon, tab and bar.

using Rows = absl::InlinedVector<CsvRow, kMaxSampleRows>;

// How well some rows fit one dialect.
struct DialectFit {
  size_t field_count = 0;  // The expected count. If 0, the first row sets it.
  size_t row_count = 0;
  size_t quote_error_count = 0;
  size_t first_error_end = kNoOffset;  // The end of the first row with any error.
  size_t complete_end = 0;             // The end of the last row that has a line end.
  bool has_other_field_count = false;
  bool uses_quoting = false;

  // An unfinished row can still gain fields.
  void add_row(const CsvRow& row) {
    if (field_count == 0) field_count = row.field_count;
    const bool is_irregular =
        row.has_line_end ? row.field_count != field_count : row.field_count > field_count;
    has_other_field_count |= is_irregular;
    quote_error_count += row.has_text_after_quote ? 1 : 0;
    if (is_irregular || row.has_text_after_quote) {
      first_error_end = std::min(first_error_end, row.end_offset);
    }
    if (row.has_line_end) complete_end = row.end_offset;
    uses_quoting |= row.uses_quoting;
    ++row_count;
  }

  bool has_errors() const { return first_error_end != kNoOffset; }
};

// The median can fall among metadata above the table, and the last rows among totals below it.
size_t usual_width(std::span<const CsvRow> rows) {
  if (rows.empty()) return 0;
  absl::InlinedVector<size_t, kMaxSampleRows> widths;
  for (const CsvRow& row : rows) widths.push_back(row.width);
  const size_t at_end = std::ranges::min(std::span(widths).last(std::min<size_t>(rows.size(), 2)));
  std::ranges::sort(widths);
  return std::max(widths[(widths.size() - 1) / 2], at_end);
}

// The first rows of a table, parsed with one delimiter in the quoting style that fits them best.
struct DelimiterSample {
  Rows rows;
  unsigned dialect_index = 0;
  DialectMask candidates = 0;
  DialectMask preferred = 0;
  size_t width_below = 0;
  size_t divided_row_count = 0;
  bool has_other_field_count = false;
  bool is_narrower_than_below = false;

  bool divides_first_row() const { return !rows.empty() && rows[0].field_count > 1; }
  bool has_header() const {
    return divides_first_row() && !is_narrower_than_below &&
           (rows.size() == 1 || rows[1].field_count > 1);
  }
  bool is_possible() const { return divides_first_row() || divided_row_count * 2 > rows.size(); }
  bool is_regular() const { return divides_first_row() && !has_other_field_count; }
};

// Parses the start of a table in each dialect that can give a different result.
class TableSampler {
 public:
  TableSampler(std::string_view sample, bool is_whole, const Syntax& syntax)
      : sample_(sample),
        is_whole_(is_whole),
        syntax_(syntax),
        has_escapes_(sample.contains('\\')),
        has_single_quotes_(sample.contains('\'')),
        has_double_quotes_(sample.contains('"')),
        has_space_before_quote_((has_double_quotes_ && has_space_before('"')) ||
                                (has_single_quotes_ && has_space_before('\''))) {}

  // If `stated_style_index` is set, no other quoting style is considered.
  DelimiterSample parse_sample(unsigned delimiter_index, std::optional<unsigned> stated_style_index,
                               bool has_header) const {
    DelimiterSample result;
    load_rows(stated_style_index.value_or(0) * kDelimiterCount + delimiter_index, result);
    result.candidates = result.preferred = DialectMask{1} << result.dialect_index;
    if (!stated_style_index) {
      result.candidates = select_by_delimiters(1 << delimiter_index);
      result.preferred = result.candidates & ~kSingleQuoteDialects;
      if (result.is_possible() || may_first_field_span_lines()) {
        select_styles(delimiter_index, result);
      }
    }
    if (result.rows.size() < 2 || !has_header) return result;
    result.width_below = usual_width(std::span<const CsvRow>(result.rows).subspan(1));
    const CsvRow& first = result.rows[0];
    result.is_narrower_than_below = first.width < result.width_below &&
                                    !(first.field_count >= result.width_below &&
                                      has_unnamed_last_columns(make_reader(result.dialect_index)));
    return result;
  }

 private:
  bool has_space_before(char quote) const {
    size_t index = sample_.find(quote, 1);
    while (index != kNoOffset && sample_[index - 1] != ' ') index = sample_.find(quote, index + 1);
    return index != kNoOffset;
  }

  // In RFC 4180, such a field would end the first row before any delimiter.
  bool may_first_field_span_lines() const {
    return sample_.starts_with('\'') ||
           (has_escapes_ && sample_.substr(0, sample_.find_first_of("\r\n")).ends_with('\\'));
  }

  CsvRowReader make_reader(unsigned dialect_index) const {
    return {sample_, syntax_.dialects, dialect_index, syntax_.cr_ends_line};
  }

  // Returns the first rows that are not blank.
  Rows read_rows(unsigned dialect_index) const {
    Rows rows;
    CsvRowReader reader = make_reader(dialect_index);
    while (rows.size() < kMaxSampleRows) {
      const std::optional<CsvRow> row = reader.read_row();
      if (!row) break;
      if (row->width > 0) rows.push_back(*row);
    }
    return rows;
  }

  static DialectFit measure_fit(const Rows& rows) {
    DialectFit fit;
    for (const CsvRow& row : rows) fit.add_row(row);
    return fit;
  }

  void load_rows(unsigned dialect_index, DelimiterSample& result) const {
    result.dialect_index = dialect_index;
    Rows& rows = result.rows = read_rows(dialect_index);
    if (!is_whole_ && rows.size() > 1 && !rows.back().has_line_end) rows.pop_back();
    result.divided_row_count =
        std::ranges::count_if(rows, [](const CsvRow& row) { return row.field_count > 1; });
    result.has_other_field_count = std::ranges::any_of(rows, [&](const CsvRow& row) {
      return row.has_line_end && row.field_count != rows[0].field_count;
    });
  }

  // Returns the index of the first style that parses the sample as style `style_index` does. Single
  // quotes that a whole table does not contain are never worth parsing.
  size_t find_equivalent_style(unsigned style_index) const {
    QuotingStyle style = kQuotingStyles[style_index];
    if (!has_escapes_) style.escape_scope = EscapeScope::kNowhere;
    style.skips_initial_spaces &= has_space_before_quote_;
    style.uses_single_quotes &= has_single_quotes_ || (has_double_quotes_ && !is_whole_);
    return std::ranges::find(kQuotingStyles, style) - kQuotingStyles.begin();
  }

  // Another style replaces RFC 4180 only if it parses, without any error, a row that RFC 4180 does
  // not. An unclosed quote that hides the later rows is no such evidence.
  void select_styles(unsigned delimiter_index, DelimiterSample& result) const {
    std::array<DialectFit, kQuotingStyles.size()> fits{measure_fit(result.rows)};
    unsigned best_index = 0;
    for (unsigned i = 1; i < fits.size(); ++i) {
      const size_t equivalent = find_equivalent_style(i);
      fits[i] = equivalent < i ? fits[equivalent]
                               : measure_fit(read_rows(i * kDelimiterCount + delimiter_index));
      if (best_index == 0 && !fits[i].has_errors() && fits[i].uses_quoting &&
          fits[i].complete_end >= fits[0].first_error_end) {
        best_index = i;
      }
    }
    if (best_index != 0) load_rows(best_index * kDelimiterCount + delimiter_index, result);
    const DialectFit& best = fits[best_index];
    result.preferred = 0;
    for (unsigned i = 0; i < fits.size(); ++i) {
      const DialectMask dialect = make_dialect_mask(delimiter_index, i);
      const bool is_contradicted =
          !best.has_other_field_count && best.complete_end > 0 &&
          (fits[i].has_other_field_count || fits[i].field_count > best.field_count ||
           (fits[i].field_count < best.field_count && fits[i].complete_end > 0));
      if (is_contradicted && i > 0) result.candidates &= ~dialect;
      if (!is_contradicted && i >= best_index &&
          kQuotingStyles[i].uses_single_quotes == kQuotingStyles[best_index].uses_single_quotes &&
          fits[i].quote_error_count <= best.quote_error_count) {
        result.preferred |= dialect;
      }
      // A whole table cannot be in a style whose characters it does not contain.
      if (is_whole_ && find_equivalent_style(i) < i) {
        result.candidates &= ~dialect;
        result.preferred &= ~dialect;
      }
    }
  }

  const std::string_view sample_;
  const bool is_whole_;
  const Syntax& syntax_;
  const bool has_escapes_;
  const bool has_single_quotes_;
  const bool has_double_quotes_;
  const bool has_space_before_quote_;
};

using DelimiterSamples = std::array<DelimiterSample, kDelimiterCount>;

// Returns a mask with bit i set if `predicate` holds for delimiter i.
uint8_t find_delimiters(const DelimiterSamples& samples,
                        bool (DelimiterSample::*predicate)() const) {
  uint8_t mask = 0;
  for (size_t i = 0; i < samples.size(); ++i) mask |= int{(samples[i].*predicate)()} << i;
  return mask;
}

// '^' and '~' also occur in the values of a single column, but hardly in equal numbers.
bool has_rows_below_title(const DelimiterSample& sample, size_t delimiter_index) {
  if (!sample.is_narrower_than_below) return false;
  const bool is_common =
      delimiter_index < kCommonDelimiterCount || delimiter_index == kOtherDelimiterIndex;
  return is_common || sample.divided_row_count + 1 >= std::max<size_t>(sample.rows.size(), 3);
}

std::optional<size_t> find_better_header(std::string_view text, const DelimiterSamples& samples) {
  // Excel reads such a first line as naming the delimiter.
  const bool names_delimiter = text.starts_with("sep=") || text.starts_with("\"sep=");
  if (!names_delimiter && find_delimiters(samples, &DelimiterSample::has_header) != 0) {
    return std::nullopt;
  }
  const DelimiterSample* best = nullptr;
  for (size_t i = 0; i < samples.size(); ++i) {
    const DelimiterSample& sample = samples[i];
    if (sample.rows.size() < 2 || !(names_delimiter || has_rows_below_title(sample, i))) continue;
    if (best == nullptr || sample.divided_row_count > best->divided_row_count) best = &sample;
  }
  if (best == nullptr) return std::nullopt;
  return std::find_if(best->rows.begin() + 1, best->rows.end() - 1,
                      [&](const CsvRow& row) { return row.width >= best->width_below; })
      ->end_offset;
}

// Stores the stated dialect in `dialects`. Returns its style index, or nothing if none is stated.
std::optional<unsigned> apply_stated_dialect(const RecordOptions& options, CsvDialects& dialects) {
  if (!options.has_dialect()) return std::nullopt;
  const auto get_character = [](const std::string& value) {
    return value.size() == 1 ? std::optional(value[0]) : std::nullopt;
  };
  dialects.stated_delimiter = get_character(options.delimiter);
  if (!options.quote.empty()) dialects.quote = get_character(options.quote);
  const std::optional<char> escape = get_character(options.escape);
  if (!escape || escape == dialects.quote) return 0;
  dialects.escape = *escape;
  return std::ranges::find(kQuotingStyles, EscapeScope::kEverywhere, &QuotingStyle::escape_scope) -
         kQuotingStyles.begin();
}

// Sets the masks and the field counts of `dialects`.
void select_dialects(const DelimiterSamples& samples, unsigned default_index,
                     std::optional<unsigned> stated_style_index, CsvDialects& dialects) {
  const uint8_t regular = find_delimiters(samples, &DelimiterSample::is_regular);
  const uint8_t possible = find_delimiters(samples, &DelimiterSample::is_possible);
  const uint8_t preferred =
      regular != 0 ? regular : (possible != 0 ? possible : 1 << default_index);
  // A table of one column could have any delimiter, and so could one below a title.
  uint8_t candidates = 0xff;
  if (dialects.stated_delimiter) {
    candidates = preferred;
  } else if (regular != 0) {
    candidates = find_delimiters(samples, &DelimiterSample::divides_first_row);
  } else if (find_delimiters(samples, &DelimiterSample::has_header) != 0) {
    candidates = possible;
  }
  dialects.candidates = dialects.preferred = 0;
  for (unsigned i = 0; i < samples.size(); ++i) {
    const DelimiterSample& sample = samples[i];
    const DialectMask unparsed = stated_style_index ? make_dialect_mask(i, *stated_style_index)
                                                    : select_by_delimiters(1 << i);
    if ((candidates >> i & 1) != 0) {
      dialects.candidates |= sample.candidates != 0 ? sample.candidates : unparsed;
    }
    if ((preferred >> i & 1) != 0) dialects.preferred |= sample.preferred;
    dialects.field_counts[i] = sample.rows.empty() ? 1 : sample.rows[0].field_count;
  }
}

}  // namespace

// A quoted field can hold an LF, and a stray CR can lie anywhere, so the first rows all count.
bool has_cr_line_ends(std::string_view sample) {
  size_t lone_cr = sample.find('\r');
  while (lone_cr != kNoOffset && sample.substr(lone_cr + 1).starts_with('\n')) {
    lone_cr = sample.find('\r', lone_cr + 1);
  }
  if (lone_cr == kNoOffset) return false;
  constexpr DialectMask kRfc4180Dialects = (1 << kKnownDelimiters.size()) - 1;
  size_t starts = 0;
  size_t after_lf = 0;
  RecordScanner scanner({Syntax::Kind::kCsv, true, {kRfc4180Dialects, kRfc4180Dialects}});
  scanner.scan(sample, [&](size_t start) {
    if (start == 0) return;
    ++starts;
    if (sample[start - 1] == '\n') ++after_lf;
  });
  if (scanner.is_complete()) {
    ++starts;
    if (sample.back() == '\n') ++after_lf;
  }
  return after_lf * 2 < starts || after_lf == 0;
}

bool looks_like_rows(std::string_view lines, const Syntax& syntax) {
  constexpr size_t kLeastRows = 3;
  const std::optional<char> delimiter =
      syntax.dialects.get_delimiter(syntax.dialects.get_primary_index());
  std::vector<ptrdiff_t> counts;
  size_t begin = 0;
  const auto add = [&](size_t end) {
    if (end > 0) {
      counts.push_back(std::count(lines.begin() + begin, lines.begin() + end, delimiter));
    }
    begin = end;
  };
  RecordScanner scanner({Syntax::Kind::kLines, syntax.cr_ends_line});
  scanner.scan(lines, add);
  if (scanner.is_complete()) add(lines.size());
  // The first line has the open quote, and the field that it opens can contain more delimiters.
  const auto is_usual = [&](ptrdiff_t count) {
    return count > 0 && std::ranges::count(counts, count) * 4 >= std::ssize(counts) * 3;
  };
  return counts.size() >= kLeastRows &&
         (is_usual(counts[0]) || (counts[0] > counts[1] && is_usual(counts[1])));
}

CsvRowReader make_row_reader(std::string_view text, const Syntax& syntax) {
  return {text, syntax.dialects, syntax.dialects.get_primary_index(), syntax.cr_ends_line};
}

TableShape examine_table(std::string_view sample, bool is_whole, char default_delimiter,
                         const RecordOptions& options) {
  TableShape shape{{Syntax::Kind::kCsv, has_cr_line_ends(sample)}, 0, false, {}};
  CsvDialects& dialects = shape.syntax.dialects;
  const std::optional<unsigned> stated_style_index = apply_stated_dialect(options, dialects);
  const unsigned default_index =
      dialects.stated_delimiter ? kOtherDelimiterIndex : kKnownDelimiters.find(default_delimiter);
  const size_t detected_count = options.is_legacy ? kCommonDelimiterCount : kKnownDelimiters.size();
  const TableSampler sampler(sample, is_whole, shape.syntax);
  DelimiterSamples samples;
  for (unsigned i = 0; i < samples.size(); ++i) {
    if (i == default_index || (!dialects.stated_delimiter && i < detected_count &&
                               sample.contains(kKnownDelimiters[i]))) {
      samples[i] = sampler.parse_sample(i, stated_style_index, options.header);
    }
  }
  select_dialects(samples, default_index, stated_style_index, dialects);
  const DelimiterSample& primary = samples[dialects.get_primary_index() % kDelimiterCount];
  shape.complete_row_count = std::ranges::count_if(primary.rows, &CsvRow::has_line_end);
  shape.is_regular = primary.is_regular();
  shape.better_header_end = find_better_header(sample, samples);
  return shape;
}

CsvDialects narrow_dialects(std::string_view text, bool is_whole, const Syntax& syntax) {
  struct Result {
    bool is_rejected;  // It is not preferred, and the quoting violates it.
    bool has_other_field_count;
    bool is_not_preferred;
    size_t quote_error_count;
    unsigned dialect_index;
    bool uses_quoting;
    size_t row_count;
    auto operator<=>(const Result&) const = default;
  };
  CsvDialects dialects = syntax.dialects;
  std::vector<Result> results;
  for (DialectMask mask = dialects.candidates; mask != 0; mask &= mask - 1) {
    const unsigned index = std::countr_zero(mask);
    DialectFit fit{.field_count = dialects.field_counts[index % kDelimiterCount]};
    CsvRowReader reader(text, syntax.dialects, index, syntax.cr_ends_line);
    while (const std::optional<CsvRow> row = reader.read_row()) {
      if (row->width > 0) fit.add_row(*row);
      // Any dialect can be inside quotes where a partial text ends, but not for half of that text.
      const bool is_unclosed =
          row->ends_in_quotes && (is_whole || fit.complete_end < text.size() / 2);
      if (is_unclosed) ++fit.quote_error_count;
    }
    const bool is_not_preferred = (dialects.preferred >> index & 1) == 0;
    results.push_back({is_not_preferred && fit.quote_error_count > 0, fit.has_other_field_count,
                       is_not_preferred, fit.quote_error_count, index, fit.uses_quoting,
                       fit.row_count});
  }
  const Result best = std::ranges::min(results);
  dialects.candidates = 0;
  for (const Result& result : results) {
    const bool ignores_quotes =
        result.is_not_preferred && !result.uses_quoting && result.row_count > best.row_count;
    if (!result.is_rejected && !ignores_quotes &&
        result.has_other_field_count <= best.has_other_field_count &&
        result.quote_error_count <= best.quote_error_count) {
      dialects.candidates |= DialectMask{1} << result.dialect_index;
    }
  }
  dialects.preferred &= dialects.candidates;
  dialects.preferred |= DialectMask{1} << best.dialect_index;
  return dialects;
}

}  // namespace sievefs
