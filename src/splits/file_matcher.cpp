#include "sievefs/splits/file_matcher.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sievefs/base/escape.h"
#include "sievefs/records/member_text.h"
#include "sievefs/splits/decoded_text.h"
#include "sievefs/splits/rotated_name.h"

namespace sievefs {
namespace {

using Kind = FileMatch::Kind;

// A held text up to this size is always compared whole. A larger one is not read again if the file
// has only grown or moved, unless another file matches it too.
constexpr uint64_t kMaxAlwaysComparedBytes = 64 << 10;

// Unrelated files can start with the same text of up to this size, so it does not identify a file.
constexpr uint64_t kMaxCommonTextBytes = 4 << 10;

[[noreturn]] void throw_ambiguous_file(
    std::string_view path, std::string_view problem,
    std::string_view advice = "exclude it, or start a new chain without --since") {
  throw Error(ESTALE, fmt::format("'.{}' {}, so its new records cannot be told from the old; {}",
                                  printable(path), problem, advice));
}

std::string format_mtime(const Piece& piece) {
  return fmt::format("{}.{}", piece.version.mtime.seconds, piece.version.mtime.nanos);
}

std::string_view get_basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Whether `path` is `log_path` after a rotation or a change of compression, in any directory.
bool is_archive_name(std::string_view path, std::string_view log_path) {
  const std::string_view name = get_basename(path);
  const std::string_view log_name = strip_compression_suffix(get_basename(log_path));
  return name != get_basename(log_path) &&
         (strip_compression_suffix(name) == log_name || strip_rotation_suffix(name) == log_name);
}

// The size of the BOM and the header, which hold no record.
uint64_t get_header_size(const Source& source, const Piece& file, const RecordOptions& records) {
  const Member member(source, file);
  return MemberText(member).open(records).body_start;
}

// Whether `copy`'s whole text is a prefix of `original`'s. A single line counts only if
// `counts_single_line`, since each new log can start with the same banner.
bool is_copy(const Source& source, const Piece& copy, const Piece& original,
             bool counts_single_line) {
  std::string head;
  stream_decoded_text(source, copy, 0, Fingerprint::kHeadBytes,
                      [&](std::string_view text) { head += text; });
  const bool is_single_line =
      head.size() < Fingerprint::kHeadBytes && head.find('\n') >= head.size() - 1;
  if (head.empty() || (is_single_line && !counts_single_line) ||
      compute_fingerprint(source, original, head.size()).crc != extend_crc(0, head)) {
    return false;
  }
  const Fingerprint fingerprint = compute_fingerprint(source, copy, UINT64_MAX);
  return compute_fingerprint(source, original, fingerprint.size) == fingerprint;
}

}  // namespace

FileMatcher::FileMatcher(const EarlierPlan& plan, ContentIndex& content_index, const Source& source)
    : plan_(plan),
      content_index_(content_index),
      source_(source),
      is_matched_(plan.history().rows.size()),
      is_unchanged_(is_matched_),
      is_continued_(is_matched_),
      is_path_in_use_(is_matched_) {}

bool FileMatcher::has_held_text(FileId id) const {
  const std::optional<Fingerprint>& fingerprint = plan_.get_row(id).fingerprint;
  return (fingerprint ? fingerprint->size : plan_.get_held_size(id)) > 0;
}

void FileMatcher::add_file(const Piece& file, const RecordOptions* records) {
  FileMatch& match = matches_.emplace_back();
  std::optional<FileId> predecessor;
  for (const FileId id : plan_.find_files(file.path)) {
    is_path_in_use_[id] = true;
    if (match.kind == Kind::kNew && plan_.get_piece(id).version.matches(file.version)) {
      match = {.kind = Kind::kSameBytes, .held_file = id};
    }
    if (!predecessor ||
        plan_.get_row(id).absent_plan_count < plan_.get_row(*predecessor).absent_plan_count) {
      predecessor = id;
    }
  }
  if (match.kind == Kind::kNew && predecessor && records == nullptr) {
    match = {.kind = Kind::kChanged, .held_file = *predecessor};
  }
  if (match.kind != Kind::kNew) {
    is_matched_[match.held_file] = is_continued_[match.held_file] = true;
    is_unchanged_[match.held_file] = match.kind == Kind::kSameBytes;
  } else if (records != nullptr) {
    if (predecessor && !has_held_text(*predecessor)) {
      is_matched_[*std::exchange(predecessor, {})] = true;
    }
    Candidate& candidate = candidates_.emplace_back(matches_.size() - 1, std::string(file.path),
                                                    file, predecessor, records);
    candidate.file.path = candidate.path;
  }
}

void FileMatcher::set_match(const Candidate& candidate, const FileMatch& match) {
  matches_[candidate.index] = match;
  is_matched_[match.held_file] = true;
  is_continued_[match.held_file] = candidate.predecessor == match.held_file;
}

void FileMatcher::set_text_match(const Candidate& candidate, const HeldPrefix& prefix, FileId id) {
  const bool is_decoded = candidate.content.is_decoded;
  if (prefix.has_more_text && !is_decoded && candidate.file.ends == 0) {
    throw_ambiguous_file(
        candidate.path, "has grown, but is binary, or an XML or JSON document",
        "if its records are lines, start a new chain with --records lines; otherwise exclude it");
  }
  // A piece with `ends` stops at a record boundary. Any other was a whole file.
  if (prefix.has_more_text && !prefix.ends_in_line_end && plan_.get_piece(id).ends == 0) {
    throw_ambiguous_file(candidate.path, "continues a line that an earlier plan held as a record");
  }
  set_match(candidate, {is_decoded ? Kind::kDecodedText : Kind::kPlainText, prefix.has_more_text,
                        id, prefix.size});
}

// Those of which some text was held.
std::vector<FileMatcher::FileId> FileMatcher::find_unmatched_files() const {
  std::vector<FileId> ids;
  for (FileId id = 0; id < is_matched_.size(); ++id) {
    if (!is_matched_[id] && plan_.get_piece(id).offset == 0 && has_held_text(id)) ids.push_back(id);
  }
  return ids;
}

// A rename keeps the size and the mtime, which saves decoding every archive after each rotation.
void FileMatcher::match_moved_files(std::span<const FileId> held_files) {
  absl::flat_hash_set<FileId> grown_files;
  for (const Candidate& candidate : candidates_) {
    if (candidate.has_same_ends) grown_files.insert(*candidate.predecessor);
  }
  std::multimap<std::pair<uint64_t, Timestamp>, FileId> by_version;
  for (const FileId id : held_files) {
    if (grown_files.contains(id)) continue;
    const Piece& piece = plan_.get_piece(id);
    // Without a fingerprint, a piece with `ends` is left to search_by_ends().
    if (plan_.get_row(id).fingerprint ? piece.version.size > kMaxAlwaysComparedBytes
                                      : piece.ends == 0) {
      by_version.emplace(std::pair(piece.version.size, piece.version.mtime), id);
    }
  }
  for (const Candidate& candidate : candidates_) {
    const Piece& file = candidate.file;
    const auto [first, last] = by_version.equal_range({file.version.size, file.version.mtime});
    if (first == last || std::next(first) != last || is_matched_[first->second]) continue;
    const FileId id = first->second;
    const std::optional<Fingerprint>& held = plan_.get_row(id).fingerprint;
    if (held) {
      const uint64_t head_size = std::min<uint64_t>(held->size, Fingerprint::kHeadBytes);
      if (plan_.get_piece(id).ends != file.ends ||
          compute_fingerprint(source_, file, head_size).crc != held->head_crc) {
        continue;
      }
    }
    set_match(candidate, {.kind = Kind::kSameBytes, .held_file = id});
  }
}

// Whether the file still has the first and last KiB of each piece that was held under its path.
bool FileMatcher::check_ends(const Candidate& candidate) const {
  if (!candidate.predecessor || candidate.file.ends == 0) return false;
  const FileId id = *candidate.predecessor;
  const uint64_t held_size = plan_.get_held_size(id);
  if (is_matched_[id] || held_size > candidate.file.version.size ||
      (plan_.get_row(id).fingerprint && held_size <= kMaxAlwaysComparedBytes)) {
    return false;
  }
  const Member member(source_, candidate.file);
  const bool has_same_ends = std::ranges::all_of(plan_.get_pieces(id, {}), [&](const Piece& piece) {
    return member.hash_ends(piece.offset, piece.length) == piece.ends;
  });
  member.check_unchanged();
  return has_same_ends;
}

void FileMatcher::search_content(const std::function<bool(const Candidate&)>& is_selected,
                                 unsigned thread_count) {
  std::vector<Candidate*> selected;
  std::vector<Piece> files;
  for (Candidate& candidate : candidates_) {
    if (is_matched(candidate) || !is_selected(candidate)) continue;
    selected.push_back(&candidate);
    files.push_back(candidate.file);
  }
  std::vector<ContentMatches> results = content_index_.find_matches(files, thread_count);
  for (size_t i = 0; i < selected.size(); ++i) selected[i]->content = std::move(results[i]);
}

// Pairs each file that passes check_ends() with its predecessor, unless another file has that
// predecessor's whole text. Leaves `content` filled in for all other files.
void FileMatcher::match_grown_files(unsigned thread_count) {
  search_content([](const Candidate& candidate) { return !candidate.has_same_ends; }, thread_count);
  absl::flat_hash_set<const FileId*> visited_groups;
  absl::flat_hash_set<FileId> found_elsewhere;
  for (const Candidate& candidate : candidates_) {
    for (const HeldPrefix& prefix : candidate.content.prefixes) {
      if (!visited_groups.insert(prefix.held_files.data()).second) continue;
      found_elsewhere.insert(prefix.held_files.begin(), prefix.held_files.end());
    }
  }
  for (const Candidate& candidate : candidates_) {
    if (is_matched(candidate) || !candidate.has_same_ends ||
        found_elsewhere.contains(*candidate.predecessor)) {
      continue;
    }
    const FileId id = *candidate.predecessor;
    set_match(candidate,
              {.kind = Kind::kPlainText, .held_file = id, .text_size = plan_.get_held_size(id)});
  }
  search_content([](const Candidate& candidate) { return candidate.has_same_ends; }, thread_count);
}

// Plans of version 2 have no fingerprints, and so no index. Each new file is compared with each
// file that has just disappeared or, if those are many, with those of the same name.
void FileMatcher::search_by_ends() {
  constexpr size_t kMaxUnrelatedFiles = 256;
  std::vector<FileId> held_files = find_unmatched_files();
  std::erase_if(held_files, [&](FileId id) {
    const History::Row& row = plan_.get_row(id);
    return row.fingerprint || row.absent_plan_count > 0 || plan_.get_piece(id).ends == 0;
  });
  const auto get_key = [&](std::string_view path) {
    return held_files.size() <= kMaxUnrelatedFiles ? "" : strip_rotation_suffix(get_basename(path));
  };
  absl::flat_hash_map<std::string, std::vector<FileId>*> by_key;
  for (const FileId id : held_files) {
    std::vector<FileId>*& ids = by_key[get_key(plan_.get_piece(id).path)];
    if (ids == nullptr) ids = &ends_candidates_.emplace_back();
    ids->push_back(id);
  }
  for (Candidate& candidate : candidates_) {
    const auto found = by_key.find(get_key(candidate.path));
    if (is_matched(candidate) || found == by_key.end()) continue;
    ContentMatches matches = content_index_.find_matches_by_ends(candidate.file, *found->second);
    candidate.content.is_decoded = matches.is_decoded;
    candidate.content.prefixes.append_range(matches.prefixes);
  }
}

// The longest held texts choose first, since a short one can be the start of a long one.
void FileMatcher::match_prefixes() {
  std::map<std::pair<uint64_t, FileId>, std::vector<CandidatePrefix>, std::greater<>> groups;
  for (Candidate& candidate : candidates_) {
    for (const HeldPrefix& prefix : candidate.content.prefixes) {
      groups[{prefix.size, prefix.held_files.front()}].emplace_back(&candidate, &prefix);
    }
  }
  for (const auto& [key, group] : groups) match_identical_prefixes(group);
}

// If a.log and a.log.1 were both held with the same text, a changed a.log.1 can be either of them.
void FileMatcher::check_rotation_is_unambiguous(const Candidate& candidate,
                                                const HeldPrefix& held) const {
  const auto has_unmatched_file = [&](std::string_view path) {
    return std::ranges::any_of(plan_.find_compression_variants(path), [&](FileId id) {
      return !is_matched_[id] && std::ranges::binary_search(held.held_files, id);
    });
  };
  const std::string log_path = strip_rotation_suffix(candidate.path);
  if (is_matched(candidate) || !is_rotated_name(candidate.path) ||
      !has_unmatched_file(candidate.path) || !has_unmatched_file(log_path) ||
      held.size <= get_header_size(source_, candidate.file, *candidate.records)) {
    return;
  }
  throw_ambiguous_file(candidate.path,
                       fmt::format("starts with all that was held both of itself and of '.{}'",
                                   printable(log_path)));
}

// All files of `group` start with the same held text. If that text is unique, it identifies its
// file. If several files have it, as with a banner, names and mtimes must tell them apart.
void FileMatcher::match_identical_prefixes(std::span<const CandidatePrefix> group) {
  const HeldPrefix& held = *group.front().second;
  using GetKey = std::string (*)(const Piece&);
  const auto match_by_key = [&](GetKey get_held_key, GetKey get_file_key) {
    std::multimap<std::string, FileId> by_key;
    for (const FileId id : held.held_files) {
      if (!is_matched_[id]) by_key.emplace(get_held_key(plan_.get_piece(id)), id);
    }
    for (const auto& [candidate, prefix] : group) {
      if (by_key.empty() || is_matched(*candidate)) continue;
      const auto entry = by_key.extract(get_file_key(candidate->file));
      if (entry) set_text_match(*candidate, *prefix, entry.mapped());
    }
  };
  const GetKey get_path = [](const Piece& file) {
    return std::string(strip_compression_suffix(file.path));
  };
  const GetKey get_path_before_rotation = [](const Piece& file) {
    return is_rotated_name(file.path) ? strip_rotation_suffix(file.path) : "";
  };
  // A banner is written again to the new log, so after a rotation the same path proves the least.
  const bool may_be_banner = held.is_single_line || held.held_files.size() > 1;
  if (!may_be_banner) match_by_key(get_path, get_path);
  match_by_key(format_mtime, format_mtime);
  for (const auto& [candidate, prefix] : group) check_rotation_is_unambiguous(*candidate, held);
  match_by_key(get_path, get_path_before_rotation);
  match_by_key(get_path, get_path);
  match_remaining_prefixes(group, may_be_banner);
}

// Whether the candidate is the archive of the held file, or existed when that was last written.
bool FileMatcher::has_moved(const Candidate& candidate, FileId id) const {
  const std::string held_path(plan_.get_piece(id).path);
  if (is_archive_name(candidate.path, held_path) ||
      (has_rotation_index(held_path) &&
       is_archive_name(candidate.path, strip_rotation_suffix(held_path)) &&
       has_rotation_index(candidate.path))) {
    return true;
  }
  const auto birth_time = Member(source_, candidate.file).file().get_birth_time();
  return birth_time && *birth_time <= plan_.get_piece(id).version.mtime;
}

// For the files of `group` that neither their path nor their mtime has matched.
void FileMatcher::match_remaining_prefixes(std::span<const CandidatePrefix> group,
                                           bool may_be_banner) {
  const HeldPrefix& held = *group.front().second;
  const FileId id = std::ranges::min(held.held_files, {}, [&](FileId one) {
    return std::pair(is_matched_[one] ? 1 : 0, plan_.get_row(one).absent_plan_count);
  });
  if (is_matched_[id]) return;
  const std::string held_path(plan_.get_piece(id).path);
  std::vector<CandidatePrefix> unmatched;
  for (const auto& [candidate, prefix] : group) {
    // The oldest rotated log is deleted. It does not become the new log that has the same banner.
    const bool is_successor = may_be_banner && is_rotated_name(held_path) &&
                              strip_rotation_suffix(held_path) == candidate->path;
    if (!is_matched(*candidate) && !is_successor) unmatched.emplace_back(candidate, prefix);
  }
  if (unmatched.size() == 1 && held.held_files.size() == 1 &&
      (held.size > kMaxCommonTextBytes || has_moved(*unmatched[0].first, id))) {
    return set_text_match(*unmatched[0].first, *unmatched[0].second, id);
  }
  for (const auto& [candidate, prefix] : unmatched) {
    // Identical files of one line, such as a daily status, are common. A move keeps the mtime.
    if ((held.is_single_line && !prefix->has_more_text) ||
        plan_.get_row(id).absent_plan_count > 0 ||
        prefix->size <= get_header_size(source_, candidate->file, *candidate->records)) {
      continue;
    }
    throw_ambiguous_file(candidate->path,
                         fmt::format("starts with all that was held of '.{}', which is missing, "
                                     "but another file can start with the same text",
                                     printable(held_path)),
                         "if it is a new file, exclude it for one plan");
  }
}

// A file with other content can be a rewrite that repeats held records. It is new only if its
// predecessor was found under another path, was deleted earlier, or has expired in a rotation.
void FileMatcher::check_not_replaced(const Candidate& candidate) const {
  for (const FileId id : plan_.find_compression_variants(candidate.path)) {
    const History::Row& row = plan_.get_row(id);
    const bool has_hash = row.fingerprint || plan_.get_piece(id).ends != 0;
    if (is_matched_[id] || (has_hash && candidate.predecessor != id) || !has_held_text(id)) {
      continue;
    }

    const auto is_continued = [&](FileId log) { return is_continued_[log] && has_held_text(log); };
    // A name such as part-0001.csv is not that of a rotated log, unless that log is known.
    const std::vector<FileId> logs = plan_.find_files(strip_rotation_suffix(candidate.path));
    const bool has_expired = is_rotated_name(candidate.path) && candidate.predecessor == id &&
                             (!logs.empty() || has_rotation_index(candidate.path)) &&
                             std::ranges::none_of(logs, is_continued);
    const bool has_same_head =
        row.fingerprint && row.fingerprint->size > Fingerprint::kHeadBytes &&
        compute_fingerprint(source_, candidate.file, Fingerprint::kHeadBytes).crc ==
            row.fingerprint->head_crc;
    if ((row.absent_plan_count > 0 || has_expired) && !has_same_head) continue;
    throw_ambiguous_file(
        candidate.path,
        has_hash ? "has been truncated or replaced since the earlier plan, and no file of this "
                   "plan has its earlier text"
                 : "has changed, but the earlier plan has no hash of it: it was planned without "
                   "--append-only, or by sievefs 0.2.0 as a compressed or binary file");
  }
}

// While a log is being compressed or copied, its records are in two files.
void FileMatcher::check_not_copied() const {
  std::multimap<std::string_view, const Candidate*> by_path;
  for (const Candidate& candidate : candidates_) {
    by_path.emplace(strip_compression_suffix(candidate.path), &candidate);
  }
  for (const Candidate& copy : candidates_) {
    if (is_matched(copy)) continue;
    const auto check = [&](const Piece& original, bool counts_single_line) {
      if (!is_copy(source_, copy.file, original, counts_single_line)) return;
      throw_ambiguous_file(copy.path, fmt::format("is a copy of '.{}'", printable(original.path)),
                           "plan again when the rotation has finished, or exclude one of them");
    };
    std::vector paths{std::string(strip_compression_suffix(copy.path))};
    if (is_rotated_name(copy.path)) paths.push_back(strip_rotation_suffix(copy.path));
    // With logrotate's `olddir`, only the content leads to the original.
    for (const HeldPrefix& prefix : copy.content.prefixes) {
      const std::string_view path = plan_.get_piece(prefix.held_files.front()).path;
      if (prefix.held_files.size() == 1 && is_archive_name(copy.path, path)) {
        paths.emplace_back(strip_compression_suffix(path));
      }
    }
    for (const std::string& path : paths) {
      const auto [first, last] = by_path.equal_range(path);
      for (const auto& [key, original] : std::ranges::subrange(first, last)) {
        if (original != &copy) check(original->file, is_matched(*original));
      }
      for (const FileId id : plan_.find_compression_variants(path)) {
        if (!is_unchanged_[id]) continue;
        const std::string original_path(plan_.get_piece(id).path);
        check(plan_.get_pieces(id, original_path).front(), true);
      }
    }
  }
}

void FileMatcher::match_by_content(unsigned thread_count) {
  if (candidates_.empty()) return;
  if (const std::vector<FileId> held_files = find_unmatched_files(); !held_files.empty()) {
    for (Candidate& candidate : candidates_) candidate.has_same_ends = check_ends(candidate);
    match_moved_files(held_files);
    match_grown_files(thread_count);
    search_by_ends();
    match_prefixes();
    for (const Candidate& candidate : candidates_) {
      if (!is_matched(candidate)) check_not_replaced(candidate);
    }
  } else {
    // No held file is missing, but a new archive can be a copy of one.
    search_content(
        [](const Candidate& candidate) {
          return strip_rotation_suffix(candidate.path) != candidate.path;
        },
        thread_count);
  }
  content_index_.evict_unused();
  check_not_copied();
}

}  // namespace sievefs
