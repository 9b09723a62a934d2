#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/filter/wildcard.h"

namespace sievefs {

class WildcardTrie;

// Patterns in gitignore's syntax. Once filled, it is safe to share between threads.
class IgnoreList {
 public:
  struct Line {
    std::string description;  // Such as "'*.o' (./src/.gitignore:3)".
    Wildcard pattern;
    bool is_negated = false;
    bool is_for_directories = false;
    bool tests_name = false;
  };

  IgnoreList() = default;
  IgnoreList(IgnoreList&&) = default;
  IgnoreList& operator=(IgnoreList&&) = default;
  ~IgnoreList() = default;

  // Takes a whole file exactly as git does, whatever it holds.
  void add_file(std::string_view text, std::string_view file);

  // `line` has no line end. Returns false if its pattern is malformed, and so matches nothing.
  bool add_line(std::string_view line, std::string_view file, size_t number);

  // The last line that matches, or null. `path` starts with a '/', which stands for the directory
  // that the patterns apply from. As in git, the directories on the way are not considered.
  const Line* match(std::string_view path, bool is_directory) const;

 private:
  using Positions = std::vector<uint32_t>;
  using Table = absl::flat_hash_map<std::string, Positions>;

  std::vector<Line> lines_;

  // Most patterns fix a name or a suffix, and need be tried only on paths that have it.
  Table by_name_;
  Table by_suffix_;
  Positions others_;

  // Each list above is searched linearly, so its length is limited. Further patterns go into these
  // tries, according to `Line::tests_name`. They are null until then.
  std::shared_ptr<WildcardTrie> name_trie_;
  std::shared_ptr<WildcardTrie> path_trie_;
};

}  // namespace sievefs
