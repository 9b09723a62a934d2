#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/filter/filter_options.h"
#include "sievefs/filter/ignore_list.h"
#include "sievefs/filter/path_list.h"

namespace sievefs {

// A rule that goes by the path alone, compiled. Safe to share between threads.
class PathTest {
 public:
  virtual ~PathTest() = default;

  virtual bool matches(std::string_view path, bool is_directory) const = 0;

  // False only if it is sure to match no path below this directory.
  virtual bool could_match_below(std::string_view /*directory*/) const { return true; }

  // For a rule that reads a file: the line there that speaks of this path, if one does.
  virtual std::string describe_line(std::string_view /*path*/, bool /*is_directory*/) const {
    return {};
  }

  virtual const PathList* list() const { return nullptr; }
};

// Several rules make one test only for --exclude-from, where a later file can undo an earlier one.
// Null for a rule of another sort. Throws Error.
std::shared_ptr<const PathTest> make_path_test(std::span<const Rule> rules,
                                               const FilterOptions& options);

}  // namespace sievefs
