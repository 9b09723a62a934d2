#include "sievefs/index/rule_snapshot.h"

#include <algorithm>

namespace sievefs {

bool RuleFiles::is_subset_of(const RuleFiles& other) const {
  const auto is_in_other = [&](const File& file) {
    return std::ranges::contains(other.files, file);
  };
  return starts_repository == other.starts_repository &&
         (marked_by.empty() || marked_by == other.marked_by) &&
         std::ranges::all_of(files, is_in_other);
}

RuleSnapshot::RuleSnapshot(RuleFiles content) : content_(std::move(content)) {
  for (const RuleFiles::File& file : content_.files) {
    lists_.emplace_back().add_file(file.text, file.name);
  }
  if (!content_.marked_by.empty()) exclusion_ = "excluded by " + content_.marked_by;

  // Nothing comes back from an ignored directory, and SOURCE may be one or lie in one.
  const std::string_view way =
      content_.files.empty() ? std::string_view() : content_.files[0].way_down;
  for (size_t rest = way.size(); rest > 0 && exclusion_.empty();) {
    rest = way.size() - std::min(way.find('/', way.size() - rest + 1), way.size());
    const IgnoreList::Line* line = nullptr;
    for (size_t i = lists_.size(); i-- > 0 && line == nullptr;) {
      const std::string_view from = content_.files[i].way_down;
      if (from.size() > rest) line = lists_[i].match(from.substr(0, from.size() - rest), true);
    }
    if (line != nullptr && !line->is_negated) exclusion_ = "ignored by " + line->description;
  }
}

const IgnoreList::Line* RuleSnapshot::match(std::string_view path, bool is_directory) const {
  for (size_t i = lists_.size(); i-- > 0;) {
    const std::string& way_down = content_.files[i].way_down;
    const IgnoreList::Line* line =
        way_down.empty() ? lists_[i].match(path, is_directory)
                         : lists_[i].match(way_down + std::string(path), is_directory);
    if (line != nullptr) return line;
  }
  return nullptr;
}

}  // namespace sievefs
