#include "sievefs/filter/ignore_list.h"

#include <fmt/core.h>

#include "sievefs/base/escape.h"
#include "sievefs/base/utf8.h"
#include "sievefs/filter/wildcard_trie.h"

namespace sievefs {
namespace {

// Up to this many patterns, a linear search is faster than a WildcardTrie.
constexpr size_t kMaxLinearPatterns = 32;

std::string_view without_trailing_spaces(std::string_view line) {
  size_t end = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == ' ') continue;
    if (line[at] == '\\') ++at;
    end = at + 1;
  }
  return line.substr(0, end);
}

}  // namespace

void IgnoreList::add_file(std::string_view text, std::string_view file) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    add_line(line.substr(0, line.find('\0')), file, number);
  }
}

bool IgnoreList::add_line(std::string_view line, std::string_view file, size_t number) {
  line = without_trailing_spaces(line);
  if (line.empty() || line.starts_with('#')) return true;
  std::string_view text = line;
  const bool is_negated = text.starts_with('!');
  if (is_negated) text.remove_prefix(1);
  const bool is_for_directories = text.ends_with('/');
  if (is_for_directories) text.remove_suffix(1);
  const bool tests_name = !text.contains('/');
  if (text.starts_with('/')) text.remove_prefix(1);
  std::optional<Wildcard> pattern = Wildcard::parse(text);
  if (!pattern) return false;

  const auto [ending, is_whole_name] = pattern->ending();
  Positions* positions = &others_;
  if (is_whole_name) {
    positions = &by_name_[ending];
  } else if (const size_t dot = ending.rfind('.'); dot != std::string::npos) {
    positions = &by_suffix_[ending.substr(dot + 1)];
  }
  if (positions->size() < kMaxLinearPatterns) {
    positions->push_back(lines_.size());
  } else {
    std::shared_ptr<WildcardTrie>& trie = tests_name ? name_trie_ : path_trie_;
    if (!trie) trie = std::make_shared<WildcardTrie>();
    trie->insert(*pattern, lines_.size());
  }
  lines_.push_back({fmt::format("{} ({}:{})", quote(line), printable(file), number),
                    std::move(*pattern), is_negated, is_for_directories, tests_name});
  return true;
}

const IgnoreList::Line* IgnoreList::match(std::string_view path, bool is_directory) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const Line* last = nullptr;
  const auto try_each = [&](const Positions& positions) {
    for (size_t left = positions.size(); left > 0; --left) {
      const Line& line = lines_[positions[left - 1]];
      if (last != nullptr && &line <= last) return;
      if ((is_directory || !line.is_for_directories) &&
          line.pattern.matches(line.tests_name ? name : path.substr(1))) {
        last = &line;
      }
    }
  };
  const auto try_under = [&](const Table& table, std::string_view key) {
    const auto found = table.find(absl::string_view(key.data(), key.size()));
    if (found != table.end()) try_each(found->second);
  };
  if (name_trie_) name_trie_->find_candidates(name, try_each);
  if (path_trie_) path_trie_->find_candidates(path.substr(1), try_each);
  try_under(by_name_, name);
  try_under(by_suffix_, name.substr(name.rfind('.') + 1));
  try_each(others_);
  return last;
}

}  // namespace sievefs
