#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sievefs/filter/path_filter.h"
#include "sievefs/filter/pattern_usage.h"
#include "sievefs/index/current_filter.h"
#include "sievefs/index/spare_names.h"
#include "sievefs/index/tree.h"
#include "sievefs/index/watch_hooks.h"
#include "sievefs/source/listing.h"
#include "sievefs/source/source.h"

namespace sievefs {

// What a scan saw and passed over.
struct ScanSummary {
  struct Rejections {
    uint64_t count = 0;  // Files, and directories that were not read.
    std::string sample;
    std::string reason;  // For that sample.
  };

  uint64_t files_seen = 0;
  uint64_t symlinks_skipped = 0;
  absl::flat_hash_map<ReasonId, Rejections> rejections = {};
  std::vector<std::string> notices = {};  // Only for a whole scan.

  void add(const ScanSummary& other);
};

// Puts the entries of one open directory to the filter. For one thread.
class Examiner {
 public:
  struct Context {
    const Source& source;
    const CurrentFilter& filter;
    WatchHooks* watches = nullptr;  // Given the links, and what they depend on.
    Freshness freshness = Freshness::kUsual;

    // Also keep a file of rejected name if it has other names: a write to it changes them too.
    bool keep_hard_links = false;

    // The times of a remote subdirectory must be exact, to show that it may have lost its last
    // file.
    bool needs_directory_times = false;

    // Set if nobody will ask for the attributes of a file, so that they may be left empty.
    SpareNames* spare_names = nullptr;

    PatternUsage* usage = nullptr;
  };

  // The rules that one look goes by.
  struct Rules {
    FilterPtr filter;
    DirectoryRules of_git = {};
  };

  Examiner(const Context& context, const Rules& rules, NodeId id, const OpenFile& directory);

  // Nothing for an entry that does not belong in the tree. One that cannot be examined is found
  // with an error, unless its name alone rejects it.
  std::optional<Finding> examine(const Listing::Entry& entry);

  // For that entry, if it is accepted or only its size or time is at fault.
  const Verdict& verdict() const { return verdict_; }

  // Whether the source could take some other spelling for one of this directory's names.
  // Throws Error.
  bool finds_unlisted_names() const;

  const ScanSummary& summary() const { return summary_; }

 private:
  std::optional<Finding> examine_regular(const Listing::Entry& entry);
  std::optional<Finding> examine_other(const Listing::Entry& entry);
  std::optional<Finding> follow_link(const Listing::Entry& entry, const FileStat& own);
  std::optional<Finding> examine_link(const Listing::Entry& entry, const FileStat& own);
  Link trace_link(const Listing::Entry& entry, std::string text, const FileStat& own);
  void watch(std::string_view link, const SourceFile& directory, std::string_view name,
             bool is_last) const;
  std::optional<Finding> judge(const FileStat& stat);
  bool passes_git(bool is_directory);
  bool ask_filter(absl::FunctionRef<FileFacts()> facts);
  std::optional<Finding> judge_file(absl::FunctionRef<const std::optional<FileStat>&()> stat);
  std::optional<Finding> judge_directory(const FileStat& stat);
  std::optional<Finding> judge_failure(uint8_t type, int error);
  bool has_stable_inode(const FileStat& stat) const;
  void count_rejection(ReasonId id, absl::FunctionRef<std::string()> reason);

  const Context context_;
  const PathFilter& filter_;
  const DirectoryRules& git_rules_;
  const bool names_suffice_;
  const NodeId id_;
  const OpenFile& directory_;
  const FilesystemTraits traits_;
  const Timestamp now_;
  std::string path_;
  const size_t name_start_;
  Verdict verdict_;
  ScanSummary summary_;
};

}  // namespace sievefs
