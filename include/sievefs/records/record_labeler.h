#pragma once

#include <string>
#include <string_view>

#include "sievefs/records/piece_records.h"

namespace sievefs {

// Puts a label before each record of one piece, for `sievefs cat -H`. That needs every record
// start, so where the dialects of a table disagree, it buffers text until one of them fits best.
// Calls throw Error, naming the member.
class RecordLabeler {
 public:
  // `records` and `output` must outlive the labeler.
  RecordLabeler(const PieceRecords& records, std::string label, std::string& output);

  // Takes the next part of the piece, and appends labeled text to `output`.
  void add_text(std::string_view text);

  // Appends the buffered text, and `ending`, which is the line end that the piece lacks.
  void finish_piece(std::string_view ending);

 private:
  void scan_buffer(bool is_final);
  void resolve_disagreement(bool is_final);
  void write_buffer(size_t end);

  const PieceRecords& records_;
  const std::string label_;
  std::string& output_;
  Syntax syntax_;
  RecordScanner scanner_;

  std::string buffer_;
  size_t written_size_ = 0;
  size_t scanned_size_ = 0;
  bool is_at_record_start_ = true;  // At offset written_size_.
  bool has_disagreement_ = false;   // In the scanned text after written_size_.
};

}  // namespace sievefs
