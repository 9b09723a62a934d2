#include "sievefs/plan/plan.h"

#include <absl/numeric/int128.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/units.h"
#include "sievefs/plan/arrangement.h"
#include "sievefs/plan/hadoop_packers.h"

namespace sievefs {
namespace {

// Before any cut is sought, so that a plan past the limit costs little memory or reading.
absl::uint128 estimate_pieces(const Pool& pool, const Packing& packing,
                              const HadoopOptions& hadoop) {
  const PieceList& files = pool.files;
  const bool is_hadoop = hadoop.format != HadoopFormat::kNone;
  uint64_t size = packing.cut_lines ? packing.split_size - packing.file_cost : 0;
  if (is_hadoop) size = hadoop_piece_size(hadoop);
  if (size == 0) return files.size();
  if (packing.splits != 0) return std::max<uint64_t>(files.size(), packing.splits);
  absl::uint128 pieces = 0;
  files.for_each([&](const Piece& file) {
    const bool cuts =
        file.length > size && (is_hadoop ? hadoop_would_cut(file.path) : pool.cuts->can_cut(file));
    pieces += cuts ? (file.length + size - 1) / size : 1;
  });
  return pieces;
}

void check_limit(absl::uint128 pieces) {
  if (pieces <= kMostPieces) return;
  throw UnfitOptions(
      fmt::format("the plan would have over {} pieces; use larger splits or accept fewer files",
                  format_count(kMostPieces)));
}

// A slip in a key's regex would otherwise pass for a choice.
void check_key(const Pool& pool, std::string_view option, const PathKey& key, Plan& plan) {
  if (!key.is_set() || pool.files.empty()) return;
  PieceList::Reader files(pool.files);
  std::string room;
  for (size_t i = 0; i < pool.files.size(); ++i) {
    if (key.find(files.at(i).path, room)) return;
  }
  plan.notices.push_back(fmt::format("{} {} matches no whole path in pool {}, such as '{}'", option,
                                     quote(key.text()), pool.name, printable(files.at(0).path)));
}

// Adds the number of groups, and any notices, to `plan`.
void pack_natively(const Pool& pool, const Packing& packing, SplitBuilder& out, Plan& plan) {
  check_key(pool, "--group", packing.group, plan);
  check_key(pool, "--partition", packing.partition, plan);
  const Arrangement arrangement(pool.files, packing);
  const auto pack_units =
      packing.splits != 0 ? pack_evenly : (packing.stable ? pack_stably : pack_under_caps);
  uint64_t short_partitions = 0;
  for (size_t i = 0; i < arrangement.partitions(); ++i) {
    Units units = arrangement.units_of(i);
    const size_t before = out.finished();
    out.set_partition(arrangement.key_of(i));
    pack_units(units, packing, *pool.cuts, out);
    check_limit(out.pieces());
    plan.groups += units.size();
    if (out.finished() - before < packing.splits) ++short_partitions;
  }
  if (short_partitions == 0 || (pool.files.empty() && !packing.since.empty())) return;
  const std::string outcome = packing.partition.is_set()
                                  ? " in " + format_count(short_partitions, "partition")
                                  : ", so it has " + format_count(out.finished());
  plan.notices.push_back(fmt::format("pool {} has too few {} for {}{}", pool.name,
                                     packing.group.is_set() ? "groups" : "pieces",
                                     format_count(packing.splits, "split"), outcome));
}

}  // namespace

void UnfinishedTails::add(const Piece& file) {
  const uint64_t length = file.version.size - file.length;
  if (length > 0) ++count;
  if (length <= longest) return;
  longest = length;
  longest_path = file.path;
}

Plan pack(std::vector<Pool> pools, const PlanOptions& options, const Locations& locations) {
  absl::uint128 pieces = 0;
  for (size_t i = 0; i < pools.size(); ++i) {
    pieces += estimate_pieces(pools[i], options.pools[i], options.hadoop);
  }
  check_limit(pieces);

  Plan plan;
  RackHosts rack_hosts;
  pieces = 0;
  for (size_t i = 0; i < pools.size(); ++i) {
    const Pool pool = std::move(pools[i]);
    const Packing& packing = options.pools[i];
    const HadoopFormat format = options.hadoop.format;
    SplitBuilder builder(pool.name, packing.records);
    if (format == HadoopFormat::kCombine) {
      pack_as_hadoop_combine(pool.files, options.hadoop, locations, rack_hosts, builder);
    } else if (format == HadoopFormat::kFile) {
      pack_as_hadoop_file(pool.files, options.hadoop, locations, builder);
    } else {
      pack_natively(pool, packing, builder, plan);
    }
    plan.files += pool.files.size();
    if (format != HadoopFormat::kNone) plan.groups = plan.files;
    for (Split& split : builder.take(packing.stable)) {
      plan.bytes += split.bytes;
      pieces += split.pieces.size();
      plan.splits.push_back(std::make_shared<const Split>(std::move(split)));
    }
    check_limit(pieces);
  }
  return plan;
}

}  // namespace sievefs
