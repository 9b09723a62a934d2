#pragma once

#include <cstdint>

#include "sievefs/records/member_text.h"

namespace sievefs {

// Which of its member's text a piece gives: what `lines/` and `sievefs cat` have in common. The
// member must outlive it. Calls throw Error, naming the member.
class PieceRecords {
 public:
  static constexpr uint64_t kToTheEnd = UINT64_MAX;

  // Reads the member's opening. See Member for the check that must follow.
  PieceRecords(const Member& member, const RecordOptions& options);

  const Member& member() const { return member_; }
  const Opening& opening() const { return opening_; }
  bool is_legacy() const { return is_legacy_; }  // See RecordOptions.

  // Offsets in the text. For a member that is decoded, the end is kToTheEnd.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }
  bool has_records() const { return begin_ < end_; }

  // Only for a plain member.
  char last_byte() const;

  // Whether it is the end of a table, and so could end within quotes. The rows of the next member
  // would then read as part of that field.
  bool may_end_in_quotes() const;

  // Hands the records over in parts that are not empty, with no line end added. To be called once.
  void stream(absl::FunctionRef<void(std::string_view)> sink) { text_.stream(begin_, end_, sink); }

 private:
  void move_to_hadoops_lines();

  const Member& member_;
  MemberText text_;
  const bool is_legacy_;
  Opening opening_;
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
};

[[noreturn]] void fail_for_open_quote(std::string_view path);

}  // namespace sievefs
