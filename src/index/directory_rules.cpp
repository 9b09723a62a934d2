#include "sievefs/index/directory_rules.h"

#include <ranges>

namespace sievefs {

const IgnoreList::Line* DirectoryRules::match(std::string_view path, bool is_directory) const {
  const IgnoreList::Line* negation = nullptr;
  for (const auto& [rules, length] : levels_ | std::views::reverse) {
    bool depends_on_parent = false;
    for (const RuleSnapshotPtr& snapshot : rules->snapshots()) {
      const IgnoreList::Line* line = snapshot->match(path.substr(length), is_directory);
      if (line != nullptr && !line->is_negated) return line;
      if (negation == nullptr) negation = line;
      depends_on_parent |= line == nullptr && !snapshot->content().starts_repository;
    }
    if (!depends_on_parent) break;
  }
  return negation;
}

}  // namespace sievefs
