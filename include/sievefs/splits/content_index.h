#pragma once

#include <absl/container/node_hash_map.h>

#include <bitset>
#include <span>
#include <string>
#include <vector>

#include "sievefs/splits/earlier_plan.h"

namespace sievefs {

// The start of a file's decoded text equals all that an earlier plan held of some files.
struct HeldPrefix {
  std::span<const EarlierPlan::FileId> held_files;  // Sorted; several if their texts are identical.
  uint64_t size = 0;
  bool ends_in_line_end = true;
  bool is_single_line = false;
  bool has_more_text = false;  // Whether the file's text is longer than `size`.
};

struct ContentMatches {
  bool is_decoded = false;
  std::vector<HeldPrefix> prefixes;  // Shortest first.
};

// Finds files of an earlier plan by their content. A file is read beyond its first KiB only if that
// equals the first KiB of a held file.
class ContentIndex {
 public:
  // `plan` and `source` must outlive it.
  ContentIndex(const EarlierPlan& plan, const Source& source) : plan_(plan), source_(source) {}

  // One result for each of `files`, read on `thread_count` threads. Results are cached by file
  // version, until evict_unused(). Throws Error.
  std::vector<ContentMatches> find_matches(std::span<const Piece> files, unsigned thread_count);

  // Drops the cached results that were not requested since the previous call.
  void evict_unused();

  // The same search for one file, among `candidates` from a plan of version 2. They have no
  // fingerprint, and are compared by Piece::ends. The result points into `candidates`.
  ContentMatches find_matches_by_ends(const Piece& file,
                                      std::span<const EarlierPlan::FileId> candidates) const;

 private:
  struct CacheEntry {
    FileVersion version;
    ContentMatches matches;
    bool is_used = true;
  };

  void build_index();
  std::vector<uint64_t> find_candidate_sizes(std::string_view head) const;
  ContentMatches search_file(const Piece& file) const;

  const EarlierPlan& plan_;
  const Source& source_;

  bool is_built_ = false;
  std::vector<Fingerprint> fingerprints_;      // Sorted.
  std::vector<EarlierPlan::FileId> file_ids_;  // Parallel to `fingerprints_`.
  std::bitset<Fingerprint::kHeadBytes + 1> head_sizes_;
  absl::node_hash_map<std::string, CacheEntry> cache_;  // By path.
};

}  // namespace sievefs
