#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sievefs/plan/split.h"
#include "sievefs/records/members.h"
#include "sievefs/records/piece_records.h"
#include "sievefs/records/shared_header.h"
#include "sievefs/records/text_cache.h"

namespace sievefs {

// A split's records as one text with a size and offsets: `lines/NAME`. Safe to share between
// threads. Calls throw Error, naming a member.
class SeekableRecords {
 public:
  // Checks every member, and sizes it.
  SeekableRecords(Members& members, const RecordOptions& options, TextCache& cache);

  uint64_t size() const { return extents_.empty() ? 0 : extents_.back().end; }

  // The range must lie within the text.
  void read(Members::Reader& members, uint64_t offset, std::span<char> buffer) const;

 private:
  struct Extent {
    uint64_t begin = 0;  // In the member's text.
    uint64_t length = 0;
    uint64_t end = 0;                 // In the split's, after the ending.
    LineEnd ending = LineEnd::kNone;  // What is added.
    bool is_decoded = false;
    bool ends_in_quotes = false;
  };

  Extent measure(PieceRecords& records, bool is_followed) const;
  void check_empty_members(Members::Reader& members, uint64_t begin, uint64_t end) const;

  TextCache& cache_;
  SharedHeader header_;
  std::vector<Extent> extents_;  // One for each piece.
};

}  // namespace sievefs
