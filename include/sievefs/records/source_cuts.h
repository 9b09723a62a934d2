#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "sievefs/base/mutex.h"
#include "sievefs/plan/cuts.h"
#include "sievefs/plan/plan_options.h"
#include "sievefs/records/record_finder.h"

namespace sievefs {

// Finds where one pool's files may be cut, by reading the source. What it has learnt of a file
// serves later plans too. A file that has changed since the scan stays whole, and fails when its
// split is read. For one plan at a time. Calls throw Error.
class SourceCuts : public Cuts {
 public:
  SourceCuts(const Source& source, const RecordOptions& options);
  ~SourceCuts() override;

  bool can_cut(const Piece& file) override;
  uint64_t last_in(const Piece& file, uint64_t floor, uint64_t position) override;
  uint64_t first_after(const Piece& file, uint64_t position) override;
  Piece part(const Piece& file, uint64_t offset, uint64_t length) override;

  // For --append-only: the piece that holds the file's complete records. Several threads may call
  // this one at once.
  Piece without_tail(const Piece& file);

  // To be called after each plan.
  void rest();

 private:
  class OpenText;

  // A file that has been scanned, as it was then.
  struct Scanned {
    RecordFinder finder;
    FileStat stat;
    uint64_t ends = 0;
    uint64_t plan = 0;
  };

  std::unique_ptr<OpenText> open(const Piece& file);
  void close(std::unique_ptr<OpenText> text);
  bool with_text(const Piece& file, absl::FunctionRef<void(OpenText&)> use);

  const Source& source_;
  const RecordOptions options_;
  std::string current_path_;
  std::unique_ptr<OpenText> current_;  // Null if that file cannot be cut.

  Mutex mutex_;
  absl::flat_hash_map<std::string, Scanned> scanned_ ABSL_GUARDED_BY(mutex_);
  uint64_t plan_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sievefs
