#include "sievefs/records/record_labeler.h"

#include <fmt/core.h>

#include <utility>

#include "sievefs/base/escape.h"
#include "sievefs/records/table.h"

namespace sievefs {
namespace {

// The text after a disagreement that is examined to choose a dialect.
constexpr size_t kDialectLookaheadBytes = 1 << 20;

// A longer row is written in parts, and a disagreement in it cannot be resolved.
constexpr size_t kMaxBufferedRowBytes = 64 << 20;

Syntax get_labeling_syntax(const PieceRecords& records) {
  Syntax syntax = records.opening().syntax;
  syntax.joins_mates = false;
  if (records.is_legacy()) syntax.dialects.candidates = syntax.dialects.preferred;
  return syntax;
}

}  // namespace

RecordLabeler::RecordLabeler(const PieceRecords& records, std::string label, std::string& output)
    : records_(records),
      label_(std::move(label)),
      output_(output),
      syntax_(get_labeling_syntax(records)),
      scanner_(syntax_) {}

// What comes before a file's first record start is labeled too.
void RecordLabeler::write_buffer(size_t end) {
  if (end == written_size_) return;
  if (std::exchange(is_at_record_start_, false)) output_ += label_;
  output_.append(buffer_, written_size_, end - written_size_);
  written_size_ = end;
}

// Restarts the scanner at the last record start, with fewer dialects.
void RecordLabeler::resolve_disagreement(bool is_final) {
  const std::string_view text = std::string_view(buffer_).substr(written_size_);
  const DialectMask previous_candidates = syntax_.dialects.candidates;
  syntax_.dialects = scanner_.get_csv_scanner().get_dialects();
  if (is_at_record_start_) syntax_.dialects = narrow_dialects(text, is_final, syntax_);
  if (syntax_.dialects.candidates == previous_candidates && records_.is_legacy()) {
    syntax_.dialects.candidates = syntax_.dialects.preferred =
        DialectMask{1} << syntax_.dialects.get_primary_index();
  }
  if (!is_at_record_start_ || syntax_.dialects.candidates == previous_candidates) {
    records_.member().refuse(
        fmt::format("fits several CSV dialects, which end the row {} at different lines; {}",
                    quote(text.substr(0, 100)), kDialectAdvice));
  }
  scanner_ = RecordScanner(syntax_);
  scanned_size_ = written_size_;
  has_disagreement_ = false;
}

void RecordLabeler::scan_buffer(bool is_final) {
  const auto is_in_disagreement = [&] {
    return scanner_.get_csv_scanner().get_continuing_dialects() != 0;
  };
  const auto write_record = [&](size_t index) {
    if (is_in_disagreement()) return;
    write_buffer(scanned_size_ + index);
    is_at_record_start_ = true;
  };
  do {
    if (has_disagreement_) {
      if (!is_final && buffer_.size() < scanned_size_ + kDialectLookaheadBytes) return;
      resolve_disagreement(is_final);
    }
    const std::string_view text = std::string_view(buffer_).substr(scanned_size_);
    const size_t size =
        text.size() - (is_final ? 0 : std::min(text.size(), scanner_.get_lookahead_size()));
    scanner_.scan(text, write_record, size);
    scanned_size_ += size;
    has_disagreement_ = is_in_disagreement();
  } while (has_disagreement_);
  if (scanner_.is_lost()) records_.member().refuse("is not FASTQ in records of four lines");

  if (is_final || syntax_.kind != Syntax::Kind::kCsv ||
      scanned_size_ - written_size_ > kMaxBufferedRowBytes) {
    write_buffer(scanned_size_);
  }
  buffer_.erase(0, written_size_);
  scanned_size_ -= std::exchange(written_size_, 0);
}

void RecordLabeler::add_text(std::string_view text) {
  buffer_ += text;
  scan_buffer(false);
}

void RecordLabeler::finish_piece(std::string_view ending) {
  buffer_ += ending;
  scan_buffer(true);
  if (scanner_.is_in_quotes()) fail_for_open_quote(records_.member().piece().path);
}

}  // namespace sievefs
