#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "sievefs/records/csv_scanner.h"
#include "sievefs/records/mate_tracker.h"

namespace re2 {
class RE2;
}

namespace sievefs {

// How one file's text divides into records.
struct Syntax {
  enum class Kind : uint8_t { kLines, kCsv, kFastq, kFasta };

  Kind kind = Kind::kLines;
  bool cr_ends_line = false;  // Even with no LF after it.

  // For kCsv. A row starts only where it does in every dialect that the text has not violated.
  CsvDialects dialects = {};

  // For kFastq: two adjacent mates are one record.
  bool joins_mates = false;

  // For kLines. If set, only a complete line whose beginning matches it starts a record.
  std::shared_ptr<const re2::RE2> record_start = {};

  bool operator==(const Syntax&) const = default;
};

// Finds where records start, going forward from one that does. Nothing near a line end shows
// whether it is quoted, or which of a FASTQ record's lines it ends. A copy goes on from the same
// place.
class RecordScanner {
 public:
  // At most so many bytes of a line decide whether it starts a record.
  static constexpr size_t kMaxLookaheadBytes = 4 << 10;

  explicit RecordScanner(const Syntax& syntax) : syntax_(syntax), csv_(syntax.dialects) {}

  // Returns how many bytes must follow the consumed text, unless the file ends sooner.
  size_t get_lookahead_size() const {
    return syntax_.joins_mates || syntax_.record_start ? kMaxLookaheadBytes : 0;
  }

  // Consumes the first `size` bytes of `text`, and passes the index of each record that starts in
  // them to `visit`. The rest of `text` is lookahead.
  void scan(std::string_view text, absl::FunctionRef<void(size_t)> visit,
            size_t size = std::string_view::npos);

  // The same with no visits, which is quicker.
  void skip(std::string_view text, size_t size = std::string_view::npos);

  // If not, a scanner that has seen only the byte before a place knows as much as any.
  bool needs_history() const {
    return syntax_.kind == Syntax::Kind::kCsv || syntax_.kind == Syntax::Kind::kFastq;
  }

  // Whether the text so far ends with a record that no further bytes could be part of.
  bool is_complete() const;

  bool is_in_quotes() const { return csv_.is_in_quotes(); }

  CsvScanner& get_csv_scanner() { return csv_; }

  // It has met FASTQ that is not in records of four lines, and finds no more.
  bool is_lost() const { return is_lost_; }

 private:
  bool starts_record(char before, std::string_view rest);
  bool starts_fastq_record(std::string_view rest);

  Syntax syntax_;
  char last_ = '\n';
  CsvScanner csv_;

  uint8_t line_ = 0;  // Within a FASTQ record, the line that starts next.
  bool is_lost_ = false;
  MateTracker mates_;
};

}  // namespace sievefs
