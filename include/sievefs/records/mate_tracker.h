#pragma once

#include <cstdint>
#include <string_view>

namespace sievefs {

// Recognizes the mates in an interleaved FASTQ file. Two adjacent reads are mates if their names
// are equal up to the first space or tab, or differ only in a final "/1" and "/2", with '/', '.' or
// '_' as the separator.
class MateTracker {
 public:
  // Takes the first line of the next read. Returns whether it is the mate of the previous read.
  bool add_read(std::string_view name_line);

  // Returns whether the last read is likely to be followed by its mate.
  bool is_mate_expected() const;

 private:
  uint64_t stem_hash_ = 0;  // Of the last read's name without its final character.
  char final_character_ = 0;
  uint64_t pair_count_ = 0;
  uint64_t unpaired_count_ = 0;  // The reads since the last pair, or since the start of the file.
};

}  // namespace sievefs
