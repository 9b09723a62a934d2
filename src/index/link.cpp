#include "sievefs/index/link.h"

namespace sievefs {

void LinkTable::set(uint32_t slot, std::shared_ptr<const Link> link) {
  const auto name_of = [](std::string_view path) {
    return hash_of(path.substr(path.rfind('/') + 1));
  };
  if (const auto old = links_.extract(slot)) {
    for (const std::string& path : old.mapped()->needs) {
      needs_.erase({path, slot});
      if (--names_[name_of(path)] == 0) names_.erase(name_of(path));
    }
  }
  if (!link) return;
  for (const std::string& path : link->needs) {
    needs_.emplace(path, slot);
    ++names_[name_of(path)];
  }
  links_[slot] = std::move(link);
}

void LinkTable::find_dependents(const std::string& path, bool or_below,
                                std::vector<uint32_t>& slots) const {
  for (auto at = needs_.lower_bound({path, 0}); at != needs_.end() && at->first == path; ++at) {
    slots.push_back(at->second);
  }
  if (!or_below) return;
  const std::string stem = path + '/';
  for (auto at = needs_.lower_bound({stem, 0}); at != needs_.end() && at->first.starts_with(stem);
       ++at) {
    slots.push_back(at->second);
  }
}

}  // namespace sievefs
