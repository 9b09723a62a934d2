#include "sievefs/records/piece_records.h"

#include <fmt/core.h>

#include "sievefs/base/escape.h"
#include "sievefs/records/record_finder.h"

namespace sievefs {

PieceRecords::PieceRecords(const Member& member, const RecordOptions& options)
    : member_(member), text_(member), is_legacy_(options.is_legacy) {
  const Piece& piece = member.piece();
  if (piece.length == 0) return;  // Under --append-only, even its header may be unfinished.
  opening_ = text_.open(options);
  if (!opening_.complaint.empty()) member_.refuse(opening_.complaint);
  if (text_.is_plain()) {
    begin_ = piece.offset;
    end_ = piece.offset + piece.length;
    if (options.hadoop) move_to_hadoops_lines();
  } else if (piece.offset == 0 &&
             (text_.start().size() > opening_.body_start || text_.start().size() >= kFirstLook)) {
    end_ = kToTheEnd;  // Where Hadoop has cut such a file, the first piece reads all of it.
    begin_ = piece.text_offset;
  }
  begin_ = std::max<uint64_t>(begin_, opening_.body_start);
}

// A piece has the lines that start after its offset, and not after its end.
void PieceRecords::move_to_hadoops_lines() {
  RecordFinder lines(opening_.syntax, 0);
  const std::optional<uint64_t> first = begin_ == 0 ? 0 : lines.first_in(member_, begin_, end_);
  begin_ = first.value_or(end_);
  if (first) end_ = lines.first_in(member_, end_, member_.size()).value_or(member_.size());
}

char PieceRecords::last_byte() const {
  if (end_ <= text_.start().size()) return text_.start()[end_ - 1];
  char last = 0;
  member_.read(end_ - 1, {&last, 1});
  return last;
}

// Release 0.2.0 checked only tables with commas or semicolons.
bool PieceRecords::may_end_in_quotes() const {
  const Syntax& syntax = opening_.syntax;
  const DialectMask checked_dialects = select_by_delimiters(is_legacy_ ? 0b11 : 0xff);
  return syntax.kind == Syntax::Kind::kCsv && (syntax.dialects.preferred & checked_dialects) != 0 &&
         has_records() && end_ >= member_.size() && member_.piece().ends == 0;
}

void fail_for_open_quote(std::string_view path) {
  throw Error(EINVAL,
              fmt::format("'.{}' ends within a quoted field, which would swallow later rows; {}",
                          printable(path), kDialectAdvice));
}

}  // namespace sievefs
