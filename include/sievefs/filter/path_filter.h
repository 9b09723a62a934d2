#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/timestamp.h"
#include "sievefs/filter/filter_options.h"
#include "sievefs/filter/path_test.h"

namespace sievefs {

using PoolId = uint16_t;    // A position in PathFilter::pool_names().
using ReasonId = uint32_t;  // Stands for one reason of a PathFilter.

struct Verdict {
  bool accepted = false;
  PoolId pool = 0;
  ReasonId reason = 0;
};

struct FileFacts {
  uint64_t size = 0;
  Timestamp mtime;
};

// Decides what the view shows. Immutable, and safe to share between threads.
//
// A path here is "/" plus the path below SOURCE. A verdict is on that one entry: the caller has
// already judged the directories above it.
class PathFilter {
 public:
  // Throws UsageError for a bad pattern, or for limits that no file can meet.
  explicit PathFilter(const FilterOptions& options);

  // Whether the directory may be in the view at all.
  Verdict judge_directory(std::string_view path) const;

  // False for a directory below which the view can hold nothing.
  bool reads_below(std::string_view path) const;

  // False only if no path below this directory can be accepted.
  bool could_accept_below(std::string_view path) const;

  // Calls `facts` at most once, and only if the path leaves the verdict open: a file for which it
  // is not called is rejected whatever its size and time. It is always called before accepting.
  Verdict judge_file(std::string_view path, absl::FunctionRef<FileFacts()> facts,
                     Timestamp now) const;

  // Whether some size and time would make it accepted.
  bool could_accept(std::string_view path) const;

  // If not, the view is the source.
  bool has_rules() const { return has_rules_; }
  bool shows_all_directories() const { return keeps_empty_dirs_ || !has_rules_; }
  bool skips_links() const { return skips_links_; }

  // These two are left to the caller, since they depend on what directories hold.
  bool obeys_gitignore() const { return obeys_gitignore_; }
  const std::vector<Rule>& markers() const { return markers_; }

  // Whether any verdict depends on a size or a time.
  bool has_limits() const;

  // The ages in --newer and --older: a verdict can change at a file's mtime plus each.
  const std::vector<Age>& ages() const { return ages_; }

  const std::vector<std::string>& pool_names() const { return pool_names_; }

  // A phrase that follows "visible:" or "hidden:".
  std::string describe(const Verdict& verdict, std::string_view path, bool is_directory) const;

  const std::vector<std::string>& rules_in_force() const { return rules_in_force_; }

 private:
  friend class PatternUsage;

  struct Test {
    Rule rule;
    std::shared_ptr<const PathTest> on_path;
    ReasonId reason = 0;
  };
  struct Filter {
    std::vector<Test> excludes;
    std::vector<Test> includes;
    std::vector<Test> lists;
    std::vector<Test> limits;
    std::optional<Test> sample;
    uint64_t sample_seed = 0;
    PoolId pool = 0;
    ReasonId not_included = 0;
    ReasonId not_listed = 0;
    ReasonId passed = 0;
  };

  ReasonId add_reason(std::string text);
  Test compile(std::span<const Rule> rules, const FilterOptions& options);
  void add_test(Test test, Filter& filter);
  Filter compile(const std::vector<Rule>& rules, const std::string& pool,
                 const FilterOptions& options);

  static const Test* find_exclude(const Filter& filter, std::string_view path, bool is_directory);
  static const Test* find_exclude_above(const Filter& filter, std::string_view path);
  static Verdict judge_path(const Filter& filter, std::string_view path);
  const Test* find_failed_sample(const Filter& filter, PoolId pool, std::string_view path) const;
  static const Test* find_failed_limit(const Filter& filter, const FileFacts& facts, Timestamp now);

  const bool keeps_empty_dirs_;
  const bool skips_links_;
  const bool obeys_gitignore_;
  bool has_rules_ = false;
  std::vector<Rule> markers_;
  Filter common_;
  std::vector<Filter> pooled_;  // Every pool's filters, in order.
  std::vector<PathKey> groups_;
  ReasonId in_no_pool_ = 0;
  std::vector<Age> ages_;
  std::vector<std::string> pool_names_;
  std::vector<std::string> reasons_;
  std::vector<std::string> rules_in_force_;
};

}  // namespace sievefs
