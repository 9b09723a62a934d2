#include "sievefs/splits/plan_files.h"

#include <xxhash.h>

#include "sievefs/base/parallel.h"
#include "sievefs/splits/decoded_text.h"

namespace sievefs {
namespace {

// Two plans can have files of equal size and the same newest member, and rsync would then take one
// for the other. The result lies between 1987 and 2004, so it is never in the future.
Timestamp derive_mtime(std::string_view text) {
  constexpr int64_t kRangeSeconds = 1 << 29;
  const uint64_t hash = XXH3_64bits(text.data(), text.size());
  return {kRangeSeconds + static_cast<int64_t>(hash % kRangeSeconds), 0};
}

// Hashes the new text of the plan's files at its first read.
class FingerprintsFile : public VirtualFile {
 public:
  FingerprintsFile(std::shared_ptr<const History> history, std::string history_hash,
                   const Source& source)
      : history_(std::move(history)), history_hash_(std::move(history_hash)), source_(source) {}

  uint64_t size() const override { return get_fingerprints_file_size(history_->rows.size()); }

 private:
  void fill(uint64_t offset, std::span<char> buffer) const override {
    const MutexLock lock(mutex_);
    if (text_.empty()) text_ = format_fingerprints(compute_fingerprints(), history_hash_);
    text_.copy(buffer.data(), buffer.size(), offset);
  }

  std::vector<std::optional<Fingerprint>> compute_fingerprints() const {
    constexpr unsigned kRemoteThreadCount = 16;
    const unsigned thread_count = source_.has_remote_parts() ? kRemoteThreadCount : cpu_count();
    std::vector<std::optional<Fingerprint>> fingerprints(history_->rows.size());
    const auto compute_range = [&](size_t begin, size_t end) {
      PieceList::Reader pieces(history_->pieces);
      for (size_t i = begin; i < end; ++i) {
        const History::Row& row = history_->rows[i];
        fingerprints[i] = row.needs_hashing ? hash_held_text(pieces.at(i), row) : row.fingerprint;
      }
    };
    parallel_for(fingerprints.size(), fingerprints.size() / thread_count / 64 + 1, compute_range,
                 thread_count);
    return fingerprints;
  }

  // Nothing for a damaged compressed file. That is an error when its split is read.
  std::optional<Fingerprint> hash_held_text(const Piece& piece, const History::Row& row) const try {
    const uint64_t max_size =
        piece.length < piece.version.size || piece.ends != 0 ? piece.length : UINT64_MAX;
    return compute_fingerprint(source_, piece, max_size, row.fingerprint.value_or(Fingerprint()));
  } catch (const Error& error) {
    if (error.code() != EINVAL) throw;
    return std::nullopt;
  }

  const std::shared_ptr<const History> history_;
  const std::string history_hash_;
  const Source& source_;
  mutable Mutex mutex_;  // Held while the source is read. Only readers of this file take it.
  mutable std::string text_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::span<const std::string_view> list_plan_files(const Plan& plan) {
  return std::span(kPlanFileNames).first(plan.history ? kPlanFileNames.size() : 1);
}

PlanFile make_plan_file(std::string_view name, const std::shared_ptr<const Plan>& plan,
                        const Source& source) {
  std::string text = name == kPlanJsonName ? to_json(*plan) : to_text(*plan->history);
  const Timestamp mtime = derive_mtime(text);
  if (name == kFingerprintsName) {
    const std::shared_ptr<const History> history(plan, &*plan->history);
    return {std::make_shared<FingerprintsFile>(history, hash_history(text), source), mtime};
  }
  return {make_text_file(std::move(text)), mtime};
}

}  // namespace sievefs
