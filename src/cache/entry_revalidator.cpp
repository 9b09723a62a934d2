#include "sievefs/cache/entry_revalidator.h"

namespace sievefs {
namespace {

constexpr std::chrono::seconds kMaxAttributeAge{1};

}  // namespace

// Replaces `entries` with the next local files after the slot `after`, appends the hidden
// directories among them to `hidden_directories`, and advances `after`. Returns false if
// `directory` has no further entries.
bool EntryRevalidator::copy_entries(NodeId directory, Slot& after, std::vector<Entry>& entries,
                                    std::vector<NodeId>& hidden_directories) const {
  entries.clear();
  const auto tree = index_.read();
  if (!tree->contains(directory)) return false;
  size_t visited_count = 0;
  tree->each_child_after(directory, after, [&](NodeId child) {
    after = slot_of(child);
    if (tree->kind(child) == NodeKind::kFile) {
      const Finding known = tree->finding(child);
      if (!source_.is_remote(known.stat.identity.device)) {
        entries.push_back({child, std::string(tree->name(child)), known.is_followed});
      }
    } else if (tree->is_directory(child) && !tree->is_visible(child)) {
      hidden_directories.push_back(child);
    }
    return ++visited_count < kNodesPerLock;
  });
  return visited_count > 0;
}

// Returns nothing after an error. The scan that follows records the error in the index.
std::optional<FileStat> EntryRevalidator::stat_entry(const SourceFile& directory,
                                                     const Entry& entry) const try {
  return entry.is_followed
             ? source_.stat_target(directory, entry.name, Freshness::kUsual, trace_nothing)
             : directory.stat_entry(entry.name.c_str(), Freshness::kUsual);
} catch (const Error&) {
  return std::nullopt;
}

// Returns nothing after an error. The listing then comes from the index, and the next open retries.
std::optional<OpenFile> EntryRevalidator::open_directory(NodeId id) const try {
  const std::optional<std::string> path = view_.path_of(id);
  return path ? source_.open_for_metadata(*path) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void EntryRevalidator::revalidate(NodeId id, absl::FunctionRef<void(NodeId)> on_change) const {
  for (std::vector<NodeId> pending{id}; !pending.empty();) {
    const NodeId directory = pending.back();
    pending.pop_back();
    revalidate_files(directory, pending, on_change);
  }
}

void EntryRevalidator::revalidate_files(NodeId id, std::vector<NodeId>& hidden_directories,
                                        absl::FunctionRef<void(NodeId)> on_change) const {
  if (const auto tree = index_.read();
      !tree->contains(id) || SteadyClock::now() - tree->validated_at(id) <= kMaxAttributeAge) {
    return;
  }
  if (view_.is_remote(id)) return;
  std::optional<OpenFile> directory;
  std::vector<Entry> entries;
  for (Slot after = 0; copy_entries(id, after, entries, hidden_directories);) {
    if (entries.empty()) continue;
    if (!directory) directory = open_directory(id);
    if (!directory) return;
    for (Entry& entry : entries) entry.current_stat = stat_entry(directory->file, entry);
    {
      const auto tree = index_.read();
      std::erase_if(entries, [&](const Entry& entry) {
        return entry.current_stat && tree->contains(entry.id) &&
               tree->is_unchanged(entry.id, *entry.current_stat);
      });
    }
    for (const Entry& entry : entries) {
      view_.recheck(entry.id);
      on_change(entry.id);
    }
  }
  if (const auto tree = index_.write(); tree->contains(id)) tree->mark_validated(id);
}

}  // namespace sievefs
