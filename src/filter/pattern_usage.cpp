#include "sievefs/filter/pattern_usage.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/escape.h"
#include "sievefs/base/utf8.h"

namespace sievefs {
namespace {

constexpr size_t kMostNotices = 10;

bool is_pattern(const Rule& rule) {
  using enum Rule::Kind;
  return rule.kind == kRegex || rule.kind == kGlob || rule.kind == kExcludeRegex ||
         rule.kind == kExcludeGlob;
}

// Returns the likely reason why the listed `path`, which starts with '/', is not in the source.
std::string diagnose_missing_path(std::string_view path,
                                  absl::FunctionRef<bool(std::string_view)> source_has) {
  const std::string relative_path(path.substr(1));
  std::string with_slashes = relative_path;
  std::ranges::replace(with_slashes, '\\', '/');
  if (with_slashes.starts_with("./")) with_slashes.erase(0, 2);
  constexpr const char* kNormalForm = "its accents are in another Unicode normal form";
  for (const auto& [candidate, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {std::string(absl::StripAsciiWhitespace(relative_path)),
            "the line has leading or trailing whitespace; remove it"},
           {with_slashes, "the line has backslashes; write '/' between directories"},
           {relative_path + '\r', "the file name ends with a CR; separate the paths with NULs"},
           {normalized(relative_path, NormalForm::kComposed), kNormalForm},
           {normalized(relative_path, NormalForm::kDecomposed), kNormalForm}}) {
    const bool is_valid = !candidate.empty() && !('/' + candidate + '/').contains("/../");
    if (is_valid && candidate != relative_path && source_has('/' + candidate)) {
      return fmt::format("'./{}' exists, but {}", printable(candidate), cause);
    }
  }
  return "those behind symlinks need --follow";
}

}  // namespace

PatternUsage::PatternUsage(const PathFilter& filter) : filter_(filter) {
  const auto watch = [&](const PathFilter::Filter& one) {
    for (const PathFilter::Test& test : one.includes) patterns_.emplace_back(test, false);
    for (const PathFilter::Test& test : one.excludes) {
      if (is_pattern(test.rule)) patterns_.emplace_back(test, true);
    }
    for (const PathFilter::Test& test : one.lists) lists_.push_back(&test);
  };
  watch(filter.common_);
  for (const PathFilter::Filter& one : filter.pooled_) watch(one);
  unmatched_ = patterns_.size();

  // An exclude that is typed last is often meant for all pools.
  if (filter.pooled_.empty() || filter.pooled_.back().pool == 0) return;
  last_pool_ = filter.pooled_.back().pool;
  for (const PathFilter::Test& test : filter.pooled_.back().excludes) {
    last_pools_excludes_.emplace_back(test, true);
  }
}

void PatternUsage::note_entry(std::string_view path, bool is_directory) {
  if (unmatched_.load(std::memory_order_relaxed) == 0) return;
  for (Watched& one : patterns_) {
    if (one.has_matched.load(std::memory_order_relaxed) || (is_directory && !one.is_exclude)) {
      continue;
    }
    if (one.test.on_path->matches(path, is_directory) && !one.has_matched.exchange(true)) {
      --unmatched_;
    }
  }
}

void PatternUsage::note_accepted(std::string_view path, PoolId pool) {
  if (pool >= last_pool_) return;
  for (Watched& one : last_pools_excludes_) {
    for (auto above = path; !above.empty() && !one.has_matched;
         above = above.substr(0, above.rfind('/'))) {
      if (one.test.on_path->matches(above, above != path)) one.has_matched = true;
    }
  }
}

std::vector<std::string> PatternUsage::describe(
    absl::FunctionRef<bool(std::string_view)> source_has) const {
  std::vector<std::string> notices;
  for (const Watched& one : last_pools_excludes_) {
    if (!one.has_matched) continue;
    notices.push_back(
        fmt::format("{} applies only to pool {}, but matches files of others; put it before the "
                    "first pool to hide those too",
                    one.test.rule.description, filter_.pool_names()[last_pool_]));
  }
  for (const PathFilter::Test* test : lists_) {
    uint64_t missing = 0;
    std::pair<size_t, std::string> first{SIZE_MAX, {}};
    const PathList& list = *test->on_path->list();
    list.each_unmet([&](std::string_view path, size_t line) {
      if (source_has(path) || std::ranges::any_of(list.get_spellings(line), source_has)) return;
      ++missing;
      if (line < first.first) first = {line, std::string(path)};
    });
    if (missing == 0) continue;
    notices.push_back(fmt::format(
        "the source lacks {}{} '.{}' ({}:{}); {}", format_count(missing, "listed path"),
        missing > 1 ? ", such as" : ":", printable(first.second), printable(test->rule.text),
        first.first, diagnose_missing_path(first.second, source_has)));
  }
  for (const Watched& one : patterns_) {
    if (!one.has_matched) notices.push_back(one.test.rule.description + " has matched nothing");
  }
  if (notices.size() > kMostNotices + 1) {
    const size_t more = notices.size() - kMostNotices;
    notices.resize(kMostNotices);
    notices.push_back(fmt::format("there are {} more such notices", format_count(more)));
  }
  return notices;
}

}  // namespace sievefs
