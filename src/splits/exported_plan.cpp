#include "sievefs/splits/exported_plan.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/units.h"
#include "sievefs/plan/manifest.h"
#include "sievefs/splits/rendering.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kLargestFile = uint64_t{4} << 30;

StoredPlan read_plan(const fs::path& path) {
  std::error_code problem;
  if (fs::status(path, problem).type() == fs::file_type::not_found) {
    throw UsageError(
        fmt::format("there is no '{}'; give a directory that `sievefs plan --output` wrote",
                    printable(path.native())));
  }
  StoredPlan plan = parse_plan_json(read_file(path, kLargestFile), path.native());
  std::ranges::sort(plan.pools, std::greater(), &PoolPacking::name);
  return plan;
}

[[noreturn]] void fail_as_edited(const fs::path& path, std::string_view witness) {
  throw Error(EINVAL, fmt::format("'{}' does not match {}: it has been edited or cut short; plan "
                                  "again",
                                  printable(path.native()), witness));
}

// A manifest does not say which pieces go on from an earlier plan, but list0 has their files.
PieceList mark_resumed(const PieceList& pieces, const std::string& list0) {
  absl::flat_hash_set<std::string> listed = absl::StrSplit(list0, '\0');
  PieceList marked;
  pieces.for_each([&](Piece piece) {
    piece.resumes = listed.erase('.' + std::string(piece.path)) > 0 && piece.offset > 0;
    marked.append(piece);
  });
  return marked;
}

// Version 1 stored a split's options only in its hash. It cut at any line end, took the first line
// as the header and gave any bytes, so its splits are still read so.
bool adopt_first_versions_options(Split& split) {
  for (const bool hadoop : {false, true}) {
    for (const bool header : {false, true}) {
      if (!split.name.ends_with('-' + split_hash(split.pieces, {hadoop, header}))) continue;
      split.records = {hadoop, header, header ? 1U : 0U, RecordFormat::kLines};
      return true;
    }
  }
  return false;
}

}  // namespace

ExportedPlan::ExportedPlan(fs::path directory)
    : directory_(std::move(directory)), plan_(read_plan(directory_ / kPlanJsonName)) {}

std::optional<size_t> ExportedPlan::parse_position(const std::string& operand) {
  size_t position = 0;
  return absl::SimpleAtoi(operand, &position) ? std::optional(position) : std::nullopt;
}

std::string ExportedPlan::name_of(const std::string& wanted) const {
  if (const std::optional<size_t> position = parse_position(wanted)) {
    if (*position < plan_.split_names.size()) return plan_.split_names[*position];
  } else {
    std::string name = fs::path(wanted).filename();
    for (const Rendering& rendering : renderings()) {
      if (name.ends_with(rendering.suffix)) name.resize(name.size() - rendering.suffix.size());
    }
    // A mount also keeps the splits of earlier plans.
    std::error_code ignored;
    if (fs::exists(directory_ / renderings()[kManifest].path_of(name), ignored) ||
        std::ranges::contains(plan_.split_names, name)) {
      return name;
    }
  }
  throw UsageError(fmt::format("the plan has no split {}; it has {}, counted from 0", quote(wanted),
                               format_count(plan_.split_names.size(), "split")));
}

// One pool's name can start with another's, so the hash decides.
bool ExportedPlan::adopt_pools_options(Split& split) const {
  for (const auto& [pool, packing] : plan_.pools) {
    const RecordOptions& records = packing.records;
    if (!split.name.starts_with(pool + '-')) continue;
    PieceList pieces = split.pieces;
    const auto apply_file = [&](RenderingId rendering, const auto& parse) {
      const std::string path = directory_ / renderings()[rendering].path_of(split.name);
      pieces = parse(pieces, read_file(path, kLargestFile), path);
    };
    if (records.append_only) apply_file(kEnds, parse_ends);
    if (records.append_only && plan_.version >= 3) apply_file(kAppend, parse_continuations);
    if (!split.name.ends_with('-' + split_hash(pieces, records))) continue;
    split.pieces = std::move(pieces);
    split.records = records;
    return true;
  }
  return false;
}

Split ExportedPlan::read_split(const std::string& wanted) const {
  return read_named(name_of(wanted));
}

Split ExportedPlan::read_named(const std::string& name) const {
  Split split;
  split.name = name;
  const std::string path = directory_ / renderings()[kManifest].path_of(split.name);
  split.pieces = parse_manifest(read_file(path, kLargestFile), path);
  if (plan_.is_incremental) {
    const fs::path list0 = directory_ / renderings()[kList0].path_of(split.name);
    split.pieces = mark_resumed(split.pieces, read_file(list0, kLargestFile));
  }
  if (plan_.version == 1 ? adopt_first_versions_options(split) : adopt_pools_options(split)) {
    return split;
  }
  fail_as_edited(path, "the hash in its name");
}

History ExportedPlan::read_history() const {
  History history;
  uint64_t bytes = 0;
  for (const std::string& name : plan_.split_names) {
    read_named(name).pieces.for_each([&](const Piece& piece) {
      bytes += piece.length;
      if (plan_.history_hash.empty()) history.add(piece, {});
    });
  }
  if (bytes != plan_.bytes) fail_as_edited(directory_ / kPlanJsonName, "its manifests");
  if (plan_.history_hash.empty()) return history;
  const fs::path path = directory_ / kHistoryName;
  const std::string text = read_file(path, kLargestFile);
  if (hash_history(text) != plan_.history_hash) fail_as_edited(path, "its hash in plan.json");
  history = parse_history(text, path.native());
  if (plan_.version >= 3) {
    const std::string fingerprints = directory_ / kFingerprintsName;
    parse_fingerprints(read_file(fingerprints, kLargestFile), fingerprints, plan_.history_hash,
                       history);
  }
  return history;
}

}  // namespace sievefs
