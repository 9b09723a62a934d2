#include "sievefs/records/opening.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "sievefs/base/escape.h"
#include "sievefs/base/utf8.h"
#include "sievefs/codecs/suffix.h"
#include "sievefs/filter/regex_check.h"
#include "sievefs/records/binary_content.h"
#include "sievefs/records/table.h"
#include "sievefs/records/table_header.h"

namespace sievefs {
namespace {

using Kind = Syntax::Kind;

constexpr size_t kLongestHeader = 1 << 20;
constexpr size_t kMaxSamOrVcfHeaderBytes = 256 << 20;  // These have a line for each contig.
constexpr size_t kRowsBelowHeader = 8;                 // Enough to tell a title from it.

RecordFormat detect_format(std::string_view text, std::string_view suffix,
                           const RecordOptions& options) {
  using enum RecordFormat;
  const auto is_among = [&](std::initializer_list<std::string_view> suffixes) {
    return std::ranges::contains(suffixes, suffix);
  };
  if (options.format != kByName) return options.format;
  if (options.has_dialect()) return kCsv;
  if (!options.record_start.empty()) return kLines;
  if (is_among({"fastq", "fq"})) return kFastq;
  if (is_among({"fasta", "fa", "fna", "faa"})) return kFasta;
  if (is_among({"csv", "tsv"})) return kCsv;
  if (!options.is_legacy) {
    if (is_among({"psv"})) return kCsv;
    if (is_among({"a2m", "a3m", "afa", "csfasta", "fas", "ffn", "fnt", "frn", "fsa", "fsa_aa",
                  "fsa_nt", "mfa", "mpfa", "pep"}) ||
        (is_among({"aa", "cds", "fst", "nt", "qual", "seq"}) && text.starts_with('>'))) {
      return kFasta;
    }
    // Hadoop's reader gives header lines as records.
    if (options.header || !options.hadoop) {
      if (is_among({"vcf", "gvcf"}) && !text.starts_with("BEGIN:VCARD")) return kVcf;
      if (text.starts_with("##fileformat=VCF")) return kVcf;
      if (suffix == "sam" || text.starts_with("@HD\tVN:") || text.starts_with("@SQ\tSN:")) {
        return kSam;
      }
    }
  }
  return options.header ? kCsv : kLines;
}

Kind get_syntax_kind(RecordFormat format) {
  if (format == RecordFormat::kCsv) return Kind::kCsv;
  if (format == RecordFormat::kFastq) return Kind::kFastq;
  return format == RecordFormat::kFasta ? Kind::kFasta : Kind::kLines;
}

char get_default_delimiter(std::string_view suffix) {
  return suffix == "tsv" ? '\t' : (suffix == "psv" ? '|' : ',');
}

// Each thread keeps its last regex, since the members of a split all use the same one.
std::shared_ptr<const RE2> compile_record_start(const std::string& pattern) {
  static thread_local std::shared_ptr<const RE2> regex;
  static thread_local std::string cached_pattern;
  if (!regex || cached_pattern != pattern) {
    regex = std::make_shared<RE2>(disable_class_merging(pattern), RE2::Quiet);
    cached_pattern = pattern;
  }
  if (regex->ok()) return regex;
  throw Error(EINVAL, fmt::format("--record-start {} is not a valid regex", quote(pattern)));
}

// Where the first `count` records end; npos if the text does not show it.
size_t end_of_records(std::string_view text, bool is_whole, const Syntax& syntax, uint64_t count) {
  constexpr size_t kStep = 256;  // Most headers are much shorter than the text.
  size_t end = std::string_view::npos;
  uint64_t starts = 0;
  RecordScanner scanner(syntax);
  for (size_t at = 0; at < text.size() && starts <= count; at += kStep) {
    scanner.scan(text.substr(at, kStep), [&](size_t start) {
      if (starts++ == count) end = at + start;
    });
  }
  return starts == count && is_whole && scanner.is_complete() ? text.size() : end;
}

// Returns the end of the first row, or npos if more text could extend that row.
size_t find_first_row_end(std::string_view text, bool is_whole, const Syntax& syntax) {
  const std::optional<CsvRow> row = make_row_reader(text, syntax).read_row();
  const bool is_complete = row && row->has_line_end && (is_whole || row->end_offset < text.size());
  return is_complete ? row->end_offset : std::string_view::npos;
}

// A spreadsheet saves an empty row as delimiters alone.
size_t end_of_blank_lines(std::string_view text, bool is_whole, Kind kind) {
  const size_t first = text.find_first_not_of(kind == Kind::kCsv ? "\r\n ,;\t|" : "\r\n");
  if (first == std::string_view::npos && is_whole) return text.size();
  const size_t line_end = text.substr(0, first).find_last_of("\r\n");
  return line_end == std::string_view::npos ? 0 : line_end + 1;
}

// Returns the end of the leading lines that start with `prefix`, with the blank lines among and
// after them. It is text.size() if no other line follows.
size_t find_prefixed_lines_end(std::string_view text, char prefix, Kind kind) {
  size_t offset = 0;
  while (offset < text.size() && text[offset] == prefix) {
    offset = kind == Kind::kCsv ? text.find_first_of("\r\n", offset) : text.find('\n', offset);
    if (offset == std::string_view::npos) return text.size();
    offset += end_of_blank_lines(text.substr(offset), true, kind);
  }
  return offset;
}

// Reads a text that may be only the start of a file's.
class OpeningReader {
 public:
  OpeningReader(std::string_view text, bool is_whole, std::string_view suffix,
                const RecordOptions& options)
      : text_(text),
        is_whole_(is_whole),
        options_(options),
        opening_{.complaint = {},
                 .body_start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0},
        format_(detect_format(rest(), suffix, options)),
        kind_(get_syntax_kind(format_)),
        default_delimiter_(get_default_delimiter(suffix)) {
    opening_.syntax = {kind_, options.hadoop && kind_ == Kind::kLines};
    if (options.header_lines > 0) {
      take_lines();
    } else if (is_sam_or_vcf()) {
      take_sam_or_vcf_header();
    } else if (options.header) {
      take_first_record();
    } else {
      examine(rest());
    }
  }

  size_t get_max_header_size() const {
    return is_sam_or_vcf() ? kMaxSamOrVcfHeaderBytes : kLongestHeader;
  }

  bool wants_more() const {
    return !opening_.is_header_whole ||
           (kind_ == Kind::kCsv && complete_row_count_ <= (options_.header ? kRowsBelowHeader : 0));
  }

  Opening finish() {
    if (opening_.body_start > get_max_header_size()) {
      return {.complaint = fmt::format("has a header that is over the limit of {} MiB",
                                       get_max_header_size() >> 20)};
    }
    opening_.format = format_;
    opening_.header_syntax = opening_.syntax;
    Syntax& syntax = opening_.syntax;
    syntax.joins_mates = kind_ == Kind::kFastq;
    if (!options_.record_start.empty()) {
      syntax.record_start = compile_record_start(options_.record_start);
    }
    if (options_.hadoop) syntax = {Kind::kLines, true};
    return std::move(opening_);
  }

 private:
  std::string_view rest() const { return text_.substr(opening_.body_start); }

  bool is_sam_or_vcf() const {
    return format_ == RecordFormat::kSam || format_ == RecordFormat::kVcf;
  }

  size_t count_lines(size_t end) const {
    size_t lines = 0;
    RecordScanner({Kind::kLines, opening_.syntax.cr_ends_line})
        .scan(text_.substr(0, end), [&](size_t /*start*/) { ++lines; });
    return lines;
  }

  TableShape examine(std::string_view rows) {
    if (kind_ != Kind::kCsv) return {};
    TableShape shape = examine_table(rows, is_whole_, default_delimiter_, options_);
    opening_.syntax = shape.syntax;
    complete_row_count_ = shape.complete_row_count;
    const size_t end = find_first_row_end(rows, is_whole_, shape.syntax);
    if (end != std::string_view::npos && !options_.hadoop) {
      if (rows.substr(0, end).ends_with("\r\n")) opening_.line_end = LineEnd::kCrLf;
      if (rows.substr(0, end).ends_with('\r')) opening_.line_end = LineEnd::kCr;
    }
    return shape;
  }

  // Adds the next `size` bytes to the header. If `size` is npos, the text ends inside the header.
  void take_header(size_t size) {
    const std::string_view added = rest().substr(0, size);
    opening_.is_header_whole = size != std::string_view::npos;
    opening_.header += added;
    opening_.body_start += added.size();
  }

  void take_lines() {
    const bool cr_ends_line = options_.hadoop || (kind_ == Kind::kCsv && has_cr_line_ends(rest()));
    take_header(
        end_of_records(rest(), is_whole_, {Kind::kLines, cr_ends_line}, options_.header_lines));
    // The last of them names the columns, which shows the delimiter best.
    const std::string_view header = opening_.header;
    const size_t line_end = header.substr(0, header.find_last_not_of("\r\n")).find_last_of("\r\n");
    const size_t last_line = line_end == std::string_view::npos ? 0 : line_end + 1;
    const std::string_view names = header.substr(last_line);
    if (last_line == 0 || std::ranges::count(names, '"') % 2 == 0) {
      examine(text_.substr(opening_.body_start - names.size()));
    } else {
      examine(rest());  // That line starts within quotes.
    }
  }

  void take_sam_or_vcf_header() {
    const size_t size =
        find_prefixed_lines_end(rest(), format_ == RecordFormat::kSam ? '@' : '#', kind_);
    take_header(size < rest().size() ? size : std::string_view::npos);
  }

  void take_first_record() {
    opening_.body_start += end_of_blank_lines(rest(), is_whole_, kind_);
    if (kind_ != Kind::kCsv) {
      Syntax syntax = opening_.syntax;
      syntax.cr_ends_line |= options_.hadoop;
      take_header(end_of_records(rest(), is_whole_, syntax, 1));
    } else if (rest().starts_with('#') && !options_.is_legacy) {
      take_comments_and_header_row();
    } else {
      take_header_row(examine(rest()));
    }
  }

  void take_header_row(const TableShape& shape) {
    const size_t row_offset = opening_.body_start;
    Syntax syntax = opening_.syntax;
    syntax.cr_ends_line |= options_.hadoop;
    opening_.comment_size = opening_.header.size();
    take_header(find_first_row_end(rest(), is_whole_, syntax));
    if (!shape.better_header_end) return;
    opening_.complaint = fmt::format(
        "starts with a title, metadata or 'sep=', it seems: the rows below fill more fields; "
        "give --header-lines {} if that is so, or --header-lines {} if it is the header",
        count_lines(row_offset + *shape.better_header_end), count_lines(opening_.body_start));
  }

  void take_comments_and_header_row() {
    const size_t comments_offset = opening_.body_start;
    take_header(find_prefixed_lines_end(rest(), '#', kind_));
    const std::string comments = opening_.header;
    if (rest().empty()) return check_comments_without_rows(comments_offset);
    const TableShape shape = examine(rest());
    const HeaderChoice choice = choose_header(comments, rest(), shape.syntax);
    if (choice.kind == HeaderChoice::Kind::kComment) {
      opening_.comment_size = choice.comment_offset;
      examine(text_.substr(comments_offset + choice.comment_offset));
      return;
    }
    const size_t comment_line_count = count_lines(opening_.body_start);
    take_header_row(shape);
    if (choice.kind == HeaderChoice::Kind::kFirstRow || shape.better_header_end) return;
    report_ambiguous_header(comment_line_count, count_lines(opening_.body_start));
    // In a file that grows, the next row can decide.
    if (shape.complete_row_count < 2) take_header(std::string_view::npos);
  }

  // Every line starts with '#', as every row does in a table of colors.
  void check_comments_without_rows(size_t comments_offset) {
    const std::string_view comments = text_.substr(comments_offset);
    const TableShape shape = examine(comments);
    opening_.is_header_whole = false;
    opening_.comment_size = comments.size();
    if (shape.is_regular && shape.complete_row_count > 1) {
      report_ambiguous_header(count_lines(comments_offset + 1), count_lines(text_.size()));
    }
  }

  void report_ambiguous_header(size_t min_line_count, size_t max_line_count) {
    opening_.complaint = fmt::format(
        "starts with '#' lines, and its rows do not show whether one of those is the header; give "
        "--header-lines {} if it is, or --header-lines {} if the header is line {}",
        min_line_count, max_line_count, max_line_count);
  }

  const std::string_view text_;
  const bool is_whole_;
  const RecordOptions& options_;
  Opening opening_;
  const RecordFormat format_;
  const Kind kind_;
  const char default_delimiter_;
  size_t complete_row_count_ = 0;
};

}  // namespace

LineEnd Opening::ending_after(char last) const {
  if (last == '\r') return line_end == LineEnd::kCr ? LineEnd::kNone : LineEnd::kLf;
  return last == '\n' ? LineEnd::kNone : line_end;
}

Opening read_opening(std::string& text, ReadText read, std::string_view path,
                     const RecordOptions& options) {
  if (!options.accepts_binary()) {
    if (std::string cause = describe_binary_text(text); !cause.empty()) {
      return {.complaint = std::move(cause)};
    }
  }
  const std::string suffix = inner_suffix(path);
  for (size_t wanted = kFirstLook;; wanted *= 4) {
    const size_t had = text.size();
    if (wanted > kFirstLook) {
      text.resize(wanted);
      text.resize(had + read(std::span(text).subspan(had)));
    }
    const bool is_whole = text.size() < wanted;
    OpeningReader reader(text, is_whole, suffix, options);
    if (is_whole || text.size() > reader.get_max_header_size() || !reader.wants_more()) {
      return reader.finish();
    }
  }
}

}  // namespace sievefs
