#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sievefs/records/member.h"
#include "sievefs/records/scanner.h"

namespace sievefs {

// Finds where records start in one plain file. Lines and FASTA take a look at the place itself. For
// CSV and FASTQ it scans from the start, once, and keeps the scanner's state at intervals. The end
// of the file counts as a start if it completes a record. Calls throw Error, naming the member.
class RecordFinder {
 public:
  // A record starts at `origin`. If `may_grow`, the file can end inside a quoted field without
  // violating its dialect.
  RecordFinder(const Syntax& syntax, uint64_t origin, bool may_grow = false)
      : syntax_(syntax), origin_(origin), may_grow_(may_grow) {}

  bool is_for(const Syntax& syntax, uint64_t origin) const {
    return syntax == syntax_ && origin == origin_;
  }

  // The first start, or the last, in (floor, ceiling].
  std::optional<uint64_t> first_in(const Member& member, uint64_t floor, uint64_t ceiling);
  std::optional<uint64_t> last_in(const Member& member, uint64_t floor, uint64_t ceiling);

  bool has_scanned_far() const { return states_.size() > 1; }

  // Keeps only what holds as the file grows, which takes little memory.
  void rest() {
    window_ = {};
    final_dialects_.reset();
  }

 private:
  // The starts in [begin, end), and the file's end if that is `end`.
  struct Window {
    uint64_t begin = 0;
    uint64_t end = 0;
    std::vector<uint64_t> starts;
  };

  const Window& window_at(const Member& member, uint64_t position, uint64_t searched);
  RecordScanner scanner_at(const Member& member, uint64_t position);
  DialectMask find_final_dialects(const Member& member);

  Syntax syntax_;
  uint64_t origin_;
  bool may_grow_;
  std::vector<RecordScanner> states_{RecordScanner(syntax_)};
  Window window_;
  std::optional<DialectMask> final_dialects_;
};

}  // namespace sievefs
