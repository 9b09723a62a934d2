#include "sievefs/splits/increment.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "sievefs/splits/file_matcher.h"

namespace sievefs {
namespace {

using Kind = FileMatch::Kind;

// A file that is missing for a while, as on a disk that failed to mount, must not come twice. A
// file that was deleted must not stay in every later history. It is forgotten after both of these.
constexpr uint8_t kMaxAbsentPlans = 7;
constexpr std::chrono::seconds kMaxAbsentTime = std::chrono::days(30);

// The offset in `file` up to which earlier plans have held it.
uint64_t get_held_offset(const Piece& file, const FileMatch& match, const EarlierPlan* plan) {
  if (match.kind == Kind::kSameBytes) return plan->get_held_size(match.held_file);
  if (match.kind == Kind::kDecodedText) return match.has_more_text ? 0 : file.length;
  return match.kind == Kind::kPlainText ? match.text_size : 0;
}

// Returns the part of `file` that is new, if any, and adds the file to `result`. `plan` is the plan
// that `match` refers to.
std::optional<Piece> take_new_part(const Piece& file, const FileMatch& match,
                                   const EarlierPlan* plan, bool is_append_only, Cuts& cuts,
                                   Increment::Result& result) {
  const bool is_held = match.kind != Kind::kNew && match.kind != Kind::kChanged;
  const uint64_t held_offset = get_held_offset(file, match, plan);
  std::optional<Piece> part;
  if (!is_held || file.length > held_offset) {
    part = cuts.part(file, held_offset, file.length - held_offset);
    part->resumes = held_offset > 0;
    if (match.kind == Kind::kDecodedText) part->text_offset = match.text_size;
  } else {
    ++result.earlier_file_count;
  }
  if (match.kind == Kind::kChanged && plan->get_piece(match.held_file).length > 0 &&
      (plan->get_row(match.held_file).fingerprint || plan->get_piece(match.held_file).ends != 0)) {
    ++result.repeated_file_count;
  }

  History::Row row;
  if (is_held) row.fingerprint = plan->get_row(match.held_file).fingerprint;
  row.needs_hashing = row.fingerprint ? part.has_value() : is_append_only;
  Piece held = held_offset > file.length ? file.part(0, held_offset) : file;
  if (match.kind == Kind::kSameBytes && !part && held.ends == 0) {
    const Piece& earlier = plan->get_piece(match.held_file);
    if (earlier.length == held.length) held.ends = earlier.ends;
  }
  result.history.add(held, row);
  return part;
}

// The hashes of the groups that have a new or changed file. Such a group comes whole, except under
// --append-only, where no record may come twice.
absl::flat_hash_set<uint64_t> find_changed_groups(const PieceList& files, const Packing& packing,
                                                  const FileMatcher* matcher, size_t index) {
  absl::flat_hash_set<uint64_t> groups;
  if (matcher == nullptr || !packing.group.is_set() || packing.records.append_only) return groups;
  files.for_each([&](const Piece& file) {
    if (matcher->get_match(index++).kind == Kind::kSameBytes) return;
    groups.insert(packing.group.hash_group(file.path, 0));
  });
  return groups;
}

// Adds the files of `plan` that are in no pool to `history`, unless they have expired. `is_known`
// says which paths another plan has added already.
void carry_over_absent_files(const EarlierPlan& plan, const FileMatcher& matcher,
                             const Source& source, bool counts_absence,
                             absl::FunctionRef<bool(std::string_view)> is_known, History& history) {
  const int64_t now = source.now().seconds;
  for (EarlierPlan::FileId id = 0; id < plan.history().rows.size(); ++id) {
    if (matcher.is_matched(id) || plan.get_piece(id).offset > 0) continue;
    const std::string path(plan.get_piece(id).path);
    if (is_known(path)) continue;
    History::Row row = plan.get_row(id);
    if (counts_absence) {
      if (row.absent_since == 0) row.absent_since = now;
      if (row.absent_plan_count < kMaxAbsentPlans ||
          row.absent_since > now - kMaxAbsentTime.count()) {
        row.absent_plan_count = std::min<uint8_t>(row.absent_plan_count + 1, kMaxAbsentPlans);
      } else if (!matcher.is_path_in_use(id) && source.may_have(path)) {
        row.absent_since = now;  // It exists, and only the current rules reject it.
      } else {
        continue;
      }
    }
    for (const Piece& piece : plan.get_pieces(id, path)) history.add(piece, row);
  }
}

}  // namespace

const History& Increment::load_earlier_plan(const std::string& since,
                                            const std::string& directory) {
  return earlier_.try_emplace(since, directory, source_).first->second.plan.history();
}

Increment::Result Increment::keep_new_parts(std::span<Pool> pools,
                                            std::span<const Packing> packings,
                                            unsigned thread_count) {
  // A file can move from one pool to another, so each matcher sees the files of all pools.
  std::map<std::string, FileMatcher> matchers;
  for (auto& [since, earlier] : earlier_) {
    FileMatcher& matcher =
        matchers.try_emplace(since, earlier.plan, earlier.content_index, source_).first->second;
    for (const auto& [pool, packing] : std::views::zip(pools, packings)) {
      const bool compares_content = packing.records.append_only && packing.since == since;
      pool.files.for_each([&](const Piece& file) {
        matcher.add_file(file, compares_content ? &packing.records : nullptr);
      });
    }
    matcher.match_by_content(thread_count);
  }

  Result result;
  size_t index = 0;
  for (const auto& [pool, packing] : std::views::zip(pools, packings)) {
    const bool has_plan = !packing.since.empty();
    const FileMatcher* matcher = has_plan ? &matchers.at(packing.since) : nullptr;
    const EarlierPlan* plan = has_plan ? &earlier_.at(packing.since).plan : nullptr;
    const auto changed_groups = find_changed_groups(pool.files, packing, matcher, index);
    PieceList new_parts;
    pool.files.for_each([&](const Piece& file) {
      FileMatch match = has_plan ? matcher->get_match(index) : FileMatch();
      ++index;
      if (match.kind == Kind::kSameBytes && !changed_groups.empty() &&
          changed_groups.contains(packing.group.hash_group(file.path, 0))) {
        match.kind = Kind::kChanged;
      }
      const auto part =
          take_new_part(file, match, plan, packing.records.append_only, *pool.cuts, result);
      if (part) new_parts.append(*part);
    });
    pool.files = std::move(new_parts);
  }

  // A source without any file is probably not mounted.
  const bool counts_absence = index > 0;
  for (auto current = earlier_.begin(); current != earlier_.end(); ++current) {
    const auto is_in_other_plan = [&](std::string_view path) {
      return std::any_of(earlier_.begin(), current, [&](const auto& other) {
        return !other.second.plan.find_files(path).empty();
      });
    };
    carry_over_absent_files(current->second.plan, matchers.at(current->first), source_,
                            counts_absence, is_in_other_plan, result.history);
  }
  return result;
}

}  // namespace sievefs
