#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/plan/plan_options.h"
#include "sievefs/splits/content_index.h"

namespace sievefs {

// How a file of the source relates to the files of an earlier plan.
struct FileMatch {
  enum class Kind : uint8_t {
    kNew,          // None of its records has been held.
    kChanged,      // Another version was held under its path, and content is not being compared.
    kSameBytes,    // It is the held file, under any path.
    kPlainText,    // It is plain, and starts with the `text_size` bytes of text that were held.
    kDecodedText,  // The same, but for a file that must be decoded.
  };

  Kind kind = Kind::kNew;
  bool has_more_text = false;  // For kDecodedText.
  EarlierPlan::FileId held_file = 0;
  uint64_t text_size = 0;
};

// Pairs the files of the source with those of one earlier plan, each at most once. For one plan:
// call add_file() for each file, then match_by_content(), then the getters.
class FileMatcher {
 public:
  using FileId = EarlierPlan::FileId;

  // The arguments must outlive it.
  FileMatcher(const EarlierPlan& plan, ContentIndex& content_index, const Source& source);

  // A file with the path, size and mtime of a held file is paired at once. Any other is left to
  // match_by_content() if `records` is given, and is otherwise paired by its path alone.
  void add_file(const Piece& file, const RecordOptions* records);

  // Throws Error, naming a file of which it cannot tell which records are new.
  void match_by_content(unsigned thread_count);

  // `index` counts the calls of add_file().
  const FileMatch& get_match(size_t index) const { return matches_[index]; }

  bool is_matched(FileId id) const { return is_matched_[id]; }

  // Whether a file of the source has the path under which `id` was held.
  bool is_path_in_use(FileId id) const { return is_path_in_use_[id]; }

 private:
  // A file that is new, or that has changed or moved.
  struct Candidate {
    size_t index = 0;  // In `matches_`.
    std::string path;
    Piece file;                         // Its path points into `path`.
    std::optional<FileId> predecessor;  // The latest file that was held under this path.
    const RecordOptions* records = nullptr;
    bool has_same_ends = false;  // It has passed the quick check for growth.
    ContentMatches content = {};
  };
  using CandidatePrefix = std::pair<Candidate*, const HeldPrefix*>;

  bool is_matched(const Candidate& candidate) const {
    return matches_[candidate.index].kind != FileMatch::Kind::kNew;
  }
  bool has_held_text(FileId id) const;
  void set_match(const Candidate& candidate, const FileMatch& match);
  void set_text_match(const Candidate& candidate, const HeldPrefix& prefix, FileId id);

  std::vector<FileId> find_unmatched_files() const;
  void match_moved_files(std::span<const FileId> held_files);
  bool check_ends(const Candidate& candidate) const;
  void search_content(const std::function<bool(const Candidate&)>& is_selected,
                      unsigned thread_count);
  void match_grown_files(unsigned thread_count);
  void search_by_ends();
  void match_prefixes();
  void match_identical_prefixes(std::span<const CandidatePrefix> group);
  void check_rotation_is_unambiguous(const Candidate& candidate, const HeldPrefix& held) const;
  bool has_moved(const Candidate& candidate, FileId id) const;
  void match_remaining_prefixes(std::span<const CandidatePrefix> group, bool may_be_banner);

  void check_not_replaced(const Candidate& candidate) const;
  void check_not_copied() const;

  const EarlierPlan& plan_;
  ContentIndex& content_index_;
  const Source& source_;

  std::vector<FileMatch> matches_;
  std::deque<Candidate> candidates_;
  std::vector<bool> is_matched_;    // By FileId, like the next three.
  std::vector<bool> is_unchanged_;  // Still at its path, with the same size and mtime.
  std::vector<bool> is_continued_;  // Matched to the file that is still at its path.
  std::vector<bool> is_path_in_use_;
  std::deque<std::vector<FileId>> ends_candidates_;  // What HeldPrefix::held_files points into.
};

}  // namespace sievefs
