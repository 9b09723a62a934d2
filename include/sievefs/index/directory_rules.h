#pragma once

#include <string_view>
#include <vector>

#include "sievefs/index/own_rules.h"

namespace sievefs {

inline constexpr std::string_view kGitName = ".git";
inline constexpr std::string_view kGitignoreName = ".gitignore";

// The rules that hold in one directory: its own, and those that it inherits.
class DirectoryRules {
 public:
  // Turns these into the rules of a subdirectory that has the rules `own`, and a path of
  // `path_length` bytes.
  void descend(OwnRulesPtr own, size_t path_length) {
    if (own) levels_.emplace_back(std::move(own), path_length);
  }

  // Returns the line that decides about `path`, or null. Where a directory has several snapshots in
  // force, the path is ignored if any choice among them ignores it.
  const IgnoreList::Line* match(std::string_view path, bool is_directory) const;

 private:
  std::vector<std::pair<OwnRulesPtr, size_t>> levels_;  // From the root downward.
};

}  // namespace sievefs
