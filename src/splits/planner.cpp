#include "sievefs/splits/planner.h"

#include <absl/cleanup/cleanup.h>

#include <fmt/core.h>

#include <filesystem>
#include <limits>

#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"

namespace sievefs {
namespace {

constexpr uint64_t kLargestLocationsFile = uint64_t{1} << 30;

std::string locate(const std::string& path, const PlanOptions& options) {
  return path.empty() ? path : (std::filesystem::path(options.directory) / path).native();
}

Locations read_locations(const std::string& file, const Source& source, const Index& index) try {
  if (file.empty()) return {};
  const auto source_has = [&](const std::string& path) {
    if (const auto tree = index.read(); const NodeId id = tree->find(path)) {
      return !tree->is_directory(id);
    }
    try {
      const std::optional<OpenFile> found = source.open_for_metadata(path);
      return found && found->stat.is_file();
    } catch (const Error&) {
      return true;  // The line cannot be shown to be wrong.
    }
  };
  return {read_file(file, kLargestLocationsFile), file, source_has};
} catch (const Error& error) {
  throw UsageError(error.what());
}

// A filesystem's own, which only root may read, holds nothing of the user's.
bool is_lost_and_found(const Tree& tree, NodeId id) {
  return tree.failure(id) == Failure{EACCES, false} && tree.name(id) == "lost+found" &&
         tree.stat(id).uid == 0;
}

bool could_hide_accepted_files(const Tree& tree, const PathFilter& filter, NodeId id) {
  return !tree.is_directory(id) ||
         (!is_lost_and_found(tree, id) && filter.reads_below(tree.path(id)) &&
          filter.could_accept_below(tree.path(id)));
}

}  // namespace

Planner::Planner(const Catalog& catalog, FilterPtr filter, PlanOptions options)
    : catalog_(catalog),
      filter_(std::move(filter)),
      options_(std::move(options)),
      locations_(read_locations(locate(options_.hadoop.locations_file, options_), catalog.source,
                                catalog.index)),
      increment_(catalog.source) {
  for (const std::string& name : filter_->pool_names()) {
    const Packing& packing = options_.pools[pools_.size()];
    pools_.push_back({name, packing});
    readers_.emplace_back(catalog.source, packing.records);
    if (packing.since.empty()) continue;
    const History& history =
        increment_.load_earlier_plan(packing.since, locate(packing.since, options_));
    if (packing.records.append_only) readers_.back().trimmer.learn(history);
  }
}

// Whether a plan would be whole.
bool Planner::check_readable(bool must_be_whole, std::vector<std::string>& unreadable) const {
  const auto tree = catalog_.index.read();
  unreadable = describe_unreadable(*tree);
  for (const auto& [id, failure] : tree->failures()) {
    if (id != kRootNode && !could_hide_accepted_files(*tree, *filter_, id)) continue;
    if (!must_be_whole && tree->failure(kRootNode).code == 0) return false;
    throw SourceUnreadable(failure.code, describe_failure(*tree, id));
  }
  return true;
}

bool Planner::shows(std::string_view path) const {
  const auto tree = catalog_.index.read();
  const NodeId id = tree->find(path);
  return id != kNoNode && tree->is_visible(id);
}

// Gives the number of those that add nothing.
uint64_t Planner::check_links() const {
  uint64_t idle = 0;
  std::vector<std::string> paths;
  const auto tree = catalog_.index.read();
  tree->each_link([&](NodeId id, const Link& link) {
    if (link.data == Link::Data::kMissing ||
        (link.data == Link::Data::kForeign && tree->is_visible(id))) {
      paths.push_back(tree->path(id));
    } else if (link.data == Link::Data::kNone && tree->finding(id).accepted) {
      ++idle;
    }
  });
  if (paths.empty()) return idle;
  const std::string first = printable(std::ranges::min(paths));
  const std::string more =
      paths.size() > 1 ? fmt::format(", like {} more", format_count(paths.size() - 1)) : "";
  if (source().follows_links()) {
    throw Error(ENOLINK, fmt::format("the link '.{}' dangles{}, so the plan would lack data; mend "
                                     "or exclude it, or add --skip-links",
                                     first, more));
  }
  throw Error(
      EACCES,
      fmt::format(
          "the link '.{}' is another user's and leads out of the source{}, so it could expose "
          "a private file; give --follow to trust such links, or --skip-links",
          first, more));
}

Plan Planner::make_plan(std::vector<Pool> pools) {
  const absl::Cleanup close_files = [&] {
    for (Reader& reader : readers_) reader.cuts.rest();
  };
  UnfinishedTails tails;
  for (size_t i = 0; i < pools.size(); ++i) {
    const Packing& packing = pools_[i].packing;
    PieceList& files = pools[i].files;
    if (packing.records.append_only) {
      files = readers_[i].trimmer.trim(files, readers_[i].cuts, catalog_.scan_threads);
      files.for_each([&](const Piece& file) { tails.add(file); });
    }
  }
  std::optional<Increment::Result> increment;
  if (std::ranges::any_of(options_.pools, [](const Packing& packing) {
        return packing.records.append_only || !packing.since.empty();
      })) {
    increment = increment_.keep_new_parts(pools, options_.pools, catalog_.scan_threads);
  }

  Plan plan = pack(std::move(pools), options_, locations_);
  plan.tails = std::move(tails);
  if (!increment) return plan;
  plan.history = std::move(increment->history);
  plan.earlier_files = increment->earlier_file_count;
  if (increment->repeated_file_count > 0) {
    plan.notices.push_back(
        "without --append-only, changed files come whole, with records that earlier plans have "
        "held: " +
        format_count(increment->repeated_file_count, "file"));
  }
  return plan;
}

Planner::Result Planner::plan(bool must_be_whole) {
  std::vector<Pool> pools;
  pools.reserve(pools_.size());
  for (size_t i = 0; i < pools_.size(); ++i) {
    pools.push_back({pools_[i].name, {}, &readers_[i].cuts});
  }
  Result result;
  // If the index changes during the walk, the next caller will plan again.
  result.index_version = index_version();
  std::optional<uint64_t> device;
  bool has_stable_inodes = false;
  const bool met_no_failure = for_each_file(catalog_.index, [&](const IndexedFile& file) {
    if (file.link && file.link->data != Link::Data::kMember) return;
    if (file.pool >= pools.size()) {
      throw SourceUnreadable(EAGAIN, "new rules are still being applied; try again");
    }
    if (std::exchange(device, file.device) != file.device) {
      has_stable_inodes =
          source().known_traits(file.device).value_or(FilesystemTraits()).has_stable_inodes;
    }
    Piece piece{file.path, 0, file.version.size, file.version};
    if (!has_stable_inodes) piece.version.inode = 0;
    pools[file.pool].files.append(piece);
  });
  std::vector<std::string> unreadable;
  const bool is_whole = check_readable(must_be_whole, unreadable);
  if (!met_no_failure && unreadable.empty()) {
    throw SourceUnreadable(EAGAIN, "part of the source could not be read for a moment; try again");
  }

  const uint64_t idle_links = check_links();
  result.plan = make_plan(std::move(pools));
  result.plan.idle_links = idle_links;
  result.plan.source = source().path();
  result.plan.follow_links = source().follows_links();
  result.plan.pools = pools_;
  result.plan.is_whole = is_whole;
  result.plan.unreadable = std::move(unreadable);
  return result;
}

}  // namespace sievefs
