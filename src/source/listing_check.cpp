#include "sievefs/source/listing_check.h"

#include <absl/hash/hash.h>
#include <dirent.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/threads.h"

namespace sievefs {
namespace {

// The kernel ignores a reply if it has taken another for that file since it asked. That other one
// can be older than our reads, but only during the first listing.
constexpr size_t kListings = 2;

// The pages of a listing come in turn, while single checks come many at once.
constexpr size_t kMostPages = 4;
constexpr size_t kLeastFilesPerPage = 8;

// The server looks at every entry, whether it is wanted or not.
constexpr size_t kMostEntriesPerFile = 8;

// Directories that are removed stay in the table until it is this full.
constexpr size_t kMostDirectories = 1 << 19;

// A listing says nothing of what a link leads to.
bool is_plain(const Listing::Entry& entry) { return entry.type == DT_REG || entry.type == DT_DIR; }

}  // namespace

// Nothing if the call has had to ask the server, which counts against this source's listings.
std::optional<FileStat> ListingCheck::stat_if_at_hand(const SourceFile& directory,
                                                      const char* name) try {
  const uint64_t sleeps = count_sleeps();
  const std::optional<FileStat> stat = directory.stat_entry(name, Freshness::kUsual);
  if (count_sleeps() == sleeps) return stat;
  ++tries_in_vain_;
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // Whoever needs this file meets the error again.
}

void ListingCheck::forget(std::string_view directory) {
  const MutexLock lock(mutex_);
  costs_.erase(absl::HashOf(directory));
  has_directories_ = !costs_.empty();
}

void ListingCheck::note_listing(const SourceFile& directory, const Listing& listing) {
  if (tries_in_vain_ >= kMostTriesInVain) return;
  const std::vector<Listing::Entry>& entries = listing.entries();
  // A subdirectory could be the root of a filesystem that is stuck.
  const auto file = std::ranges::find(entries, DT_REG, &Listing::Entry::type);
  if (entries.size() < kLeastFilesPerPage || listing.pages() > kMostPages ||
      file == entries.end() || !std::ranges::all_of(entries, is_plain) ||
      !stat_if_at_hand(directory, file->name.data())) {
    return forget(directory.path());
  }
  tries_in_vain_ = 0;
  const MutexLock lock(mutex_);
  if (costs_.size() == kMostDirectories) costs_.clear();
  costs_[absl::HashOf(std::string_view(directory.path()))] = {
      static_cast<uint16_t>(entries.size()), static_cast<uint16_t>(listing.pages())};
  has_directories_ = true;
}

std::optional<size_t> ListingCheck::round_trips(std::string_view directory, size_t files) const {
  const MutexLock lock(mutex_);
  const auto found = costs_.find(absl::HashOf(directory));
  if (found == costs_.end()) return std::nullopt;
  const auto [entries, pages] = found->second;
  const bool pays = files >= pages * kLeastFilesPerPage && files * kMostEntriesPerFile >= entries;
  return pays ? std::optional(kListings * pages) : std::nullopt;
}

std::optional<std::vector<FileStat>> ListingCheck::stat_all(const OpenFile& directory,
                                                            std::span<const std::string> names) {
  for (size_t i = 0; i < kListings; ++i) {
    if (!Listing::pass_names(directory.file, names, kMostPages + 1)) {
      forget(directory.file.path());
      return std::nullopt;
    }
  }
  std::vector<FileStat> stats;
  stats.reserve(names.size());
  for (const std::string& name : names) {
    const std::optional<FileStat> stat = stat_if_at_hand(directory.file, name.c_str());
    // A file can be mounted over its name.
    if (!stat || stat->identity.device != directory.stat.identity.device) return std::nullopt;
    stats.push_back(*stat);
  }
  tries_in_vain_ = 0;
  return stats;
}

}  // namespace sievefs
