#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/filter/ignore_list.h"

namespace sievefs {

// The content of one directory's rule files and markers at one time.
struct RuleFiles {
  struct File {
    std::string name;      // For messages.
    std::string text;      // Never empty: an empty file counts as absent.
    std::string way_down;  // From its directory to this one; empty unless it lies above SOURCE.

    friend bool operator==(const File&, const File&) = default;
  };

  std::vector<File> files;  // In order of increasing precedence.
  bool starts_repository = false;
  std::string marked_by;  // The description of the --exclude-if-present rule that matches.

  // Whether this equals `other`, except that files or the marker may be missing.
  bool is_subset_of(const RuleFiles& other) const;

  friend bool operator==(const RuleFiles&, const RuleFiles&) = default;
};

// The parsed form of one RuleFiles. Immutable.
class RuleSnapshot {
 public:
  explicit RuleSnapshot(RuleFiles content);

  const RuleFiles& content() const { return content_; }

  // The reason why the whole directory is excluded, or an empty string.
  const std::string& exclusion() const { return exclusion_; }

  // Returns the line that decides about `path`, which is relative to the directory, or null.
  const IgnoreList::Line* match(std::string_view path, bool is_directory) const;

 private:
  const RuleFiles content_;
  std::vector<IgnoreList> lists_;
  std::string exclusion_;
};

using RuleSnapshotPtr = std::shared_ptr<const RuleSnapshot>;

}  // namespace sievefs
