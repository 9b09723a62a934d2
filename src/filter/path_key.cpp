#include "sievefs/filter/path_key.h"

#include <xxhash.h>

#include <algorithm>

#include "sievefs/filter/regex_check.h"

namespace sievefs {

PathKey::PathKey(const std::string& text, bool ignore_case) : text_(text) {
  if (text == "stem") {
    kind_ = Kind::kStem;
  } else if (text == "dir") {
    kind_ = Kind::kDirectory;
  } else if (text != "none") {
    kind_ = Kind::kRegex;
    pattern_.emplace(text, ignore_case, Pattern::Captures::kNeeded);
    refuse_unmatchable(text);
  }
}

std::optional<std::string_view> PathKey::find(std::string_view path, std::string& room) const {
  if (kind_ == Kind::kStem) return path.substr(0, path.find('.', path.rfind('/')));
  if (kind_ == Kind::kDirectory) return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
  if (pattern_ && pattern_->capture(path, room)) return room;
  return std::nullopt;
}

uint64_t PathKey::hash_group(std::string_view path, uint64_t seed) const {
  std::string room;
  const std::string_view key = group_of(path, room);
  // XXH3 only adds its seed in, which would tie the hashes under neighbouring seeds together.
  return XXH3_64bits_withSeed(key.data(), key.size(), XXH3_64bits(&seed, sizeof seed));
}

std::string shown_key(std::string_view key) {
  std::string shown(key);
  std::ranges::replace(shown, '\0', '/');
  return shown;
}

}  // namespace sievefs
