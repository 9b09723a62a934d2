#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sievefs {

// The paths of a --files-from list. Safe to share between threads.
//
// A NUL-separated list matches byte for byte. In a list of lines, accents match in either Unicode
// normal form, and a line that is quoted as by git, or escaped as by `sievefs ls`, matches both
// literally and decoded.
class PathList {
 public:
  // `roots` are the ways to spell SOURCE in an absolute path. Throws Error, with `file` and the
  // line.
  PathList(std::string_view text, std::string_view file, std::span<const std::string> roots);
  PathList(const PathList&) = delete;
  PathList& operator=(const PathList&) = delete;

  // The line that lists this path or a directory above it; 0 if none does.
  size_t find(std::string_view path) const;

  bool could_hold_below(std::string_view directory) const;

  // Visits those that find() has not met, in any order. They may be missing from the source.
  void each_unmet(absl::FunctionRef<void(std::string_view path, size_t line)> visit) const;

  // All the paths that `line` can stand for. Empty if it has only its literal spelling.
  std::span<const std::string> get_spellings(size_t line) const;

 private:
  struct Entry {
    uint32_t end = 0;  // Of its name in `names_`.
    uint32_t line = 0;
  };

  // Makes a set of positions in `entries_` one of their names.
  struct ByName {
    using is_transparent = void;
    const PathList* list;
    std::string_view name(uint32_t position) const { return list->name_at(position); }
    static std::string_view name(std::string_view given) { return given; }
    size_t operator()(const auto& one) const { return hash(name(one)); }
    bool operator()(const auto& left, const auto& right) const { return name(left) == name(right); }
  };
  using Names = absl::flat_hash_set<uint32_t, ByName, ByName>;

  // The paths in one directory. Its set is made by the thread that first needs it.
  struct Directory {
    std::vector<std::pair<uint32_t, uint32_t>> runs;  // In `entries_`.
    mutable std::once_flag is_indexed;
    mutable Names names{0, ByName{nullptr}, ByName{nullptr}};
  };

  static size_t hash(std::string_view name);
  std::string_view name_at(uint32_t position) const;
  void add(std::string_view typed, size_t line, std::span<const std::string> roots);
  void add_line(std::string_view typed, size_t line, std::span<const std::string> roots);
  std::optional<uint32_t> find_entry(std::string_view path) const;
  size_t find_exact_path(std::string_view path) const;
  Directory& enter(std::string_view directory);
  const Names& names_in(const Directory& directory) const;

  std::string names_;
  std::vector<Entry> entries_;
  mutable std::vector<std::atomic<bool>> is_met_;
  size_t line_of_root_ = 0;
  bool matches_composed_form_ = false;
  absl::flat_hash_map<size_t, std::vector<std::string>> spellings_by_line_;

  // A set for each directory, since both lists and scans keep to one for a while, and one large
  // table would miss the CPU's cache for each path. All directories on the way to a path are here.
  absl::node_hash_map<std::string, Directory> by_directory_;

  // While it is filled: the latest directory, as it was typed.
  std::string_view typed_directory_;
  Directory* latest_ = nullptr;
};

}  // namespace sievefs
