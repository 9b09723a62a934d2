#include "sievefs/records/csv_row_reader.h"

#include <algorithm>

namespace sievefs {

CsvRowReader::CsvRowReader(std::string_view text, const CsvDialects& dialects,
                           unsigned dialect_index, bool cr_ends_line)
    : text_(text),
      dialects_(dialects),
      dialect_(DialectMask{1} << dialect_index),
      style_(kQuotingStyles[dialect_index / kDelimiterCount]),
      delimiter_(dialects.get_delimiter(dialect_index)),
      quote_(style_.uses_single_quotes ? '\'' : dialects.quote),
      cr_ends_line_(cr_ends_line) {
  if (!delimiter_) ends_plain_text_.fill(true);
  for (const char byte : {'\n', '\r', dialects.escape, delimiter_.value_or('\n')}) {
    ends_plain_text_[static_cast<unsigned char>(byte)] = true;
  }
}

// Adds the text from `begin` to offset_ to the current field.
void CsvRowReader::append_text(size_t begin) {
  if (begin < offset_) row_.width = row_.field_count;
  if (fields_ != nullptr) fields_->back() += text_.substr(begin, offset_ - begin);
}

void CsvRowReader::read_escaped_byte() {
  if (offset_ == text_.size()) return;
  row_.uses_quoting |= text_[offset_] == '\n' || text_[offset_] == '\r';
  append_text(offset_++);
}

// Reads from after an opening quote to after its closing quote.
void CsvRowReader::read_quoted_text() {
  size_t quote_offset = 0;
  while (true) {
    if (quote_offset <= offset_) {
      quote_offset = std::min(text_.find(*quote_, offset_), text_.size());
    }
    const size_t begin = offset_;
    const size_t escape_offset = style_.escape_scope == EscapeScope::kNowhere
                                     ? std::string_view::npos
                                     : text_.substr(0, quote_offset).find(dialects_.escape, begin);
    offset_ = std::min(quote_offset, escape_offset);
    append_text(begin);
    row_.ends_in_quotes = offset_ == text_.size();
    if (row_.ends_in_quotes) return;
    if (offset_++ == escape_offset) {
      read_escaped_byte();
    } else if (offset_ < text_.size() && text_[offset_] == quote_) {
      append_text(offset_++);
    } else {
      break;
    }
  }
  row_.uses_quoting = true;
  row_.has_text_after_quote |=
      offset_ < text_.size() && (dialects_.select_by_separator(text_[offset_]) & dialect_) == 0;
}

std::optional<CsvRow> CsvRowReader::read_row(std::vector<std::string>* fields) {
  if (offset_ == text_.size()) return std::nullopt;
  row_ = {};
  fields_ = fields;
  if (fields != nullptr) fields->assign(1, "");
  for (bool is_field_start = true; offset_ < text_.size() && !row_.has_line_end;) {
    const size_t begin = offset_++;
    const char byte = text_[begin];
    const bool was_field_start = is_field_start;
    is_field_start = false;
    if (byte == delimiter_) {
      ++row_.field_count;
      if (fields != nullptr) fields->emplace_back();
      is_field_start = true;
    } else if (byte == quote_ && was_field_start) {
      read_quoted_text();
    } else if (byte == '\n' || byte == '\r') {
      row_.has_line_end =
          byte == '\n' || (cr_ends_line_ && !text_.substr(offset_).starts_with('\n'));
      is_field_start = true;
    } else if (byte == dialects_.escape && style_.escape_scope == EscapeScope::kEverywhere) {
      read_escaped_byte();
    } else if (byte == ' ' && delimiter_) {
      is_field_start = was_field_start && style_.skips_initial_spaces;
      if (fields != nullptr && !is_field_start) fields->back() += byte;
    } else {
      is_field_start = !delimiter_ && (dialects_.select_by_separator(byte) & dialect_) != 0;
      const auto ends_plain_text = [&](unsigned char next) { return ends_plain_text_[next]; };
      offset_ = std::find_if(text_.begin() + offset_, text_.end(), ends_plain_text) - text_.begin();
      append_text(begin);
    }
  }
  row_.end_offset = offset_;
  return row_;
}

}  // namespace sievefs
