#include "sievefs/records/mate_tracker.h"

#include <xxhash.h>

#include <algorithm>

namespace sievefs {

bool MateTracker::add_read(std::string_view name_line) {
  std::string_view name = name_line.substr(0, name_line.find(' '));
  name = name.substr(0, name.find('\t'));
  const std::string_view stem = name.substr(0, name.size() - 1);  // The name starts with '@'.
  const uint64_t stem_hash = XXH3_64bits(stem.data(), stem.size());
  const bool has_mate_numbers = final_character_ == '1' && name.back() == '2' &&
                                std::string_view("/._").contains(stem.back());
  const bool is_mate = unpaired_count_ > 0 && stem_hash == stem_hash_ &&
                       (name.back() == final_character_ || has_mate_numbers);
  stem_hash_ = stem_hash;
  final_character_ = name.back();
  pair_count_ += is_mate ? 1 : 0;
  unpaired_count_ = is_mate ? 0 : unpaired_count_ + 1;
  return is_mate;
}

// An interleaved file can contain some reads without a mate. A single-end file can contain an
// apparent pair, such as SRR1.1 and SRR1.2.
bool MateTracker::is_mate_expected() const {
  constexpr uint64_t kMaxUnpairedReads = 64;
  return unpaired_count_ == 1 ||
         (unpaired_count_ > 1 && unpaired_count_ <= kMaxUnpairedReads && pair_count_ > 1);
}

}  // namespace sievefs
