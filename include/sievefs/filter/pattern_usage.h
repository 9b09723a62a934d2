#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/filter/path_filter.h"

namespace sievefs {

// Watches one scan for rules that do not do what was meant. Safe to share between threads.
class PatternUsage {
 public:
  // The filter must outlive it.
  explicit PatternUsage(const PathFilter& filter);

  // For each entry that is read, whatever its verdict.
  void note_entry(std::string_view path, bool is_directory);
  void note_accepted(std::string_view path, PoolId pool);

  std::vector<std::string> describe(absl::FunctionRef<bool(std::string_view)> source_has) const;

 private:
  struct Watched {
    Watched(const PathFilter::Test& watched, bool excludes) : test(watched), is_exclude(excludes) {}
    const PathFilter::Test& test;
    const bool is_exclude;
    std::atomic<bool> has_matched = false;
  };

  const PathFilter& filter_;
  std::deque<Watched> patterns_;
  std::atomic<size_t> unmatched_ = 0;
  std::deque<Watched> last_pools_excludes_;
  std::vector<const PathFilter::Test*> lists_;
  PoolId last_pool_ = 0;
};

}  // namespace sievefs
