#include "sievefs/filter/path_filter.h"

#include <absl/strings/str_join.h>
#include <xxhash.h>

#include <algorithm>

#include "sievefs/base/error.h"

namespace sievefs {
namespace {

using Kind = Rule::Kind;

// The part that a rule plays in its filter.
enum class Role { kInclude, kList, kLimit, kSample, kExclude, kMarker };

Role role_of(Kind kind) {
  switch (kind) {
    case Kind::kRegex:
    case Kind::kGlob:
      return Role::kInclude;
    case Kind::kMinSize:
    case Kind::kMaxSize:
    case Kind::kNewer:
    case Kind::kOlder:
      return Role::kLimit;
    case Kind::kFilesFrom:
      return Role::kList;
    case Kind::kMarker:
      return Role::kMarker;
    case Kind::kSample:
      return Role::kSample;
    case Kind::kExcludeRegex:
    case Kind::kExcludeGlob:
    case Kind::kExcludeFrom:
    case Kind::kMaxDepth:
    case Kind::kHiddenPrefixes:
      break;
  }
  return Role::kExclude;
}

uint64_t depth_of(std::string_view path) { return std::ranges::count(path, '/'); }

Timestamp resolve(const TimeLimit& limit, Timestamp now) {
  const Age* age = std::get_if<Age>(&limit);
  return age != nullptr ? now - *age : std::get<Timestamp>(limit);
}

bool contradicts(const Rule& low, const Rule& high) {
  if (low.kind == Kind::kMinSize && high.kind == Kind::kMaxSize) return low.number > high.number;
  // A date and an age drift apart, so only two of a kind can exclude each other for good.
  return low.kind == Kind::kNewer && high.kind == Kind::kOlder &&
         low.time.index() == high.time.index() && resolve(low.time, {}) >= resolve(high.time, {});
}

}  // namespace

PathFilter::PathFilter(const FilterOptions& options)
    : keeps_empty_dirs_(options.keep_empty_dirs),
      skips_links_(options.skip_links),
      obeys_gitignore_(options.gitignore),
      groups_(options.groups) {
  common_ = compile(options.common, "", options);
  in_no_pool_ = add_reason("accepted by no pool; --keep-unpooled would keep it");
  for (const PoolRules& pool : options.pools) {
    for (const std::vector<Rule>& rules : pool.filters) {
      pooled_.push_back(compile(rules, pool.name, options));
    }
    pool_names_.push_back(pool.name);
  }
  if (options.pools.empty()) {
    pool_names_.emplace_back("part");
  } else if (options.keep_unpooled) {
    pooled_.push_back(compile({}, "rest", options));
    pooled_.back().passed = add_reason("accepted by no other pool, and kept by keep-unpooled");
    pool_names_.emplace_back("rest");
  }
  groups_.resize(pool_names_.size());
  if (options.gitignore) rules_in_force_.emplace_back("gitignore");
  has_rules_ = !rules_in_force_.empty();
  if (options.skip_links) rules_in_force_.emplace_back("skip-links");
  if (options.ignore_case) rules_in_force_.emplace_back("ignore-case");
}

ReasonId PathFilter::add_reason(std::string text) {
  reasons_.push_back(std::move(text));
  return reasons_.size() - 1;
}

PathFilter::Test PathFilter::compile(std::span<const Rule> rules,
                                     const FilterOptions& options) try {
  Test test{rules.front(), make_path_test(rules, options)};
  test.rule.contents.reset();
  if (const Age* age = std::get_if<Age>(&test.rule.time)) ages_.push_back(*age);
  return test;
} catch (const Error& error) {
  // An error in a file of rules names its line.
  throw UsageError(rules.front().contents ? error.what()
                                          : rules.front().description + ": " + error.what());
}

void PathFilter::add_test(Test test, Filter& filter) {
  const auto with = [&](const char* words) {
    test.reason = add_reason(words + test.rule.description);
    return test;
  };
  switch (role_of(test.rule.kind)) {
    case Role::kInclude:
      return filter.includes.push_back(with("matches "));
    case Role::kList:
      return filter.lists.push_back(test);
    case Role::kLimit:
      return filter.limits.push_back(with("fails "));
    case Role::kSample:
      filter.sample = with("lies outside ");
      return;
    case Role::kExclude:
      return filter.excludes.push_back(with("excluded by "));
    case Role::kMarker:
      return markers_.push_back(test.rule);
  }
}

PathFilter::Filter PathFilter::compile(const std::vector<Rule>& rules, const std::string& pool,
                                       const FilterOptions& options) {
  Filter filter;
  filter.pool = pool_names_.size();
  filter.sample_seed = XXH3_64bits(pool.data(), pool.size());
  std::vector<Rule> exclude_files;
  for (const Rule& rule : rules) {
    rule.kind == Kind::kExcludeFrom ? exclude_files.push_back(rule)
                                    : add_test(compile({&rule, 1}, options), filter);
    rules_in_force_.push_back((pool.empty() ? "" : "pool " + pool + ": ") + rule.description);
  }
  if (!exclude_files.empty()) add_test(compile(exclude_files, options), filter);
  for (const Test& low : filter.limits) {
    for (const Test& high : filter.limits) {
      if (contradicts(low.rule, high.rule)) {
        throw UsageError("no file can pass both " + low.rule.description + " and " +
                         high.rule.description + "; swap them or drop one");
      }
    }
  }
  const auto join = [](const std::vector<Test>& tests, const char* word) {
    return absl::StrJoin(tests, word,
                         [](std::string* out, const Test& test) { *out += test.rule.description; });
  };
  filter.not_included = add_reason("does not match " + join(filter.includes, " or "));
  filter.not_listed = add_reason("is not listed in " + join(filter.lists, " or "));
  std::vector<Test> passed = filter.limits;
  if (filter.sample) passed.push_back(*filter.sample);
  filter.passed =
      add_reason(passed.empty() ? "no rule rejects it" : "passes " + join(passed, " and "));
  return filter;
}

const PathFilter::Test* PathFilter::find_exclude(const Filter& filter, std::string_view path,
                                                 bool is_directory) {
  const auto found = std::ranges::find_if(
      filter.excludes, [&](const Test& test) { return test.on_path->matches(path, is_directory); });
  return found == filter.excludes.end() ? nullptr : &*found;
}

// A directory that one pool excludes is still read for the others.
const PathFilter::Test* PathFilter::find_exclude_above(const Filter& filter,
                                                       std::string_view path) {
  if (filter.excludes.empty()) return nullptr;
  for (size_t end = path.find('/', 1); end != std::string_view::npos;
       end = path.find('/', end + 1)) {
    if (const Test* test = find_exclude(filter, path.substr(0, end), true)) return test;
  }
  return nullptr;
}

Verdict PathFilter::judge_path(const Filter& filter, std::string_view path) {
  const auto matches = [&](const Test& test) { return test.on_path->matches(path, false); };
  const auto include = std::ranges::find_if(filter.includes, matches);
  const bool included = include != filter.includes.end();
  if (!included && !filter.includes.empty()) return {false, 0, filter.not_included};
  if (!filter.lists.empty() && std::ranges::none_of(filter.lists, matches)) {
    return {false, 0, filter.not_listed};
  }
  if (const Test* test = find_exclude(filter, path, false)) return {false, 0, test->reason};
  return {true, filter.pool, included ? include->reason : filter.passed};
}

const PathFilter::Test* PathFilter::find_failed_sample(const Filter& filter, PoolId pool,
                                                       std::string_view path) const {
  const std::optional<Test>& sample = filter.sample;
  if (!sample || groups_[pool].hash_group(path, filter.sample_seed) <= sample->rule.number) {
    return nullptr;
  }
  return &*sample;
}

const PathFilter::Test* PathFilter::find_failed_limit(const Filter& filter, const FileFacts& facts,
                                                      Timestamp now) {
  const auto found = std::ranges::find_if(filter.limits, [&](const Test& test) {
    const Rule& rule = test.rule;
    if (rule.kind == Kind::kMinSize) return facts.size < rule.number;
    if (rule.kind == Kind::kMaxSize) return facts.size > rule.number;
    return (facts.mtime < resolve(rule.time, now)) == (rule.kind == Kind::kNewer);
  });
  return found == filter.limits.end() ? nullptr : &*found;
}

Verdict PathFilter::judge_directory(std::string_view path) const {
  const Test* exclude = find_exclude(common_, path, true);
  if (exclude != nullptr) return {false, 0, exclude->reason};
  for (const Filter& filter : pooled_) {
    exclude = find_exclude(filter, path, true);
    if (exclude == nullptr) exclude = find_exclude_above(filter, path);
    if (exclude == nullptr) break;
  }
  return {exclude == nullptr, 0, exclude == nullptr ? common_.passed : exclude->reason};
}

bool PathFilter::has_limits() const {
  return !common_.limits.empty() ||
         std::ranges::any_of(pooled_, [](const Filter& filter) { return !filter.limits.empty(); });
}

bool PathFilter::reads_below(std::string_view path) const {
  const bool is_at_bottom = std::ranges::any_of(common_.excludes, [&](const Test& test) {
    return test.rule.kind == Kind::kMaxDepth && depth_of(path) >= test.rule.number;
  });
  return !is_at_bottom && (keeps_empty_dirs_ || path.empty() || could_accept_below(path));
}

bool PathFilter::could_accept_below(std::string_view path) const {
  const auto could_match = [&](const std::vector<Test>& tests) {
    return tests.empty() || std::ranges::any_of(tests, [&](const Test& test) {
             return test.on_path->could_match_below(path);
           });
  };
  const auto could_include = [&](const Filter& filter) {
    return could_match(filter.includes) && could_match(filter.lists);
  };
  return could_include(common_) && (pooled_.empty() || std::ranges::any_of(pooled_, could_include));
}

bool PathFilter::could_accept(std::string_view path) const {
  bool is_open = false;
  const auto note_question = [&] {
    is_open = true;
    return FileFacts{};
  };
  judge_file(path, note_question, {});
  return is_open;
}

std::string PathFilter::describe(const Verdict& verdict, std::string_view path,
                                 bool is_directory) const {
  std::vector<std::string> lines;
  const auto add_lines = [&](const Filter& filter) {
    const bool is_its_own =
        verdict.accepted && (&filter == &common_ || filter.pool == verdict.pool);
    for (const auto* tests : {&filter.lists, &filter.excludes}) {
      for (const Test& test : *tests) {
        if (!is_its_own && (tests == &filter.lists || test.reason != verdict.reason)) continue;
        std::string line = test.on_path->describe_line(path, is_directory);
        if (!line.empty()) lines.push_back(std::move(line));
      }
    }
  };
  add_lines(common_);
  std::ranges::for_each(pooled_, add_lines);
  if (verdict.accepted || lines.empty()) lines.insert(lines.begin(), reasons_[verdict.reason]);
  return absl::StrJoin(lines, "; ");
}

Verdict PathFilter::judge_file(std::string_view path, absl::FunctionRef<FileFacts()> facts,
                               Timestamp now) const {
  const Verdict common = judge_path(common_, path);
  if (!common.accepted) return common;
  if (pooled_.empty()) {
    const Test* failed = find_failed_sample(common_, 0, path);
    if (failed == nullptr) failed = find_failed_limit(common_, facts(), now);
    return failed == nullptr ? common : Verdict{false, 0, failed->reason};
  }

  std::optional<FileFacts> known;
  const Test* nearest_miss = nullptr;  // Says more than "no pool" does.
  for (const Filter& filter : pooled_) {
    const Verdict verdict = judge_path(filter, path);
    if (verdict.reason == filter.not_included || verdict.reason == filter.not_listed) continue;
    const Test* failed =
        verdict.accepted ? find_exclude_above(filter, path) : find_exclude(filter, path, false);
    if (failed == nullptr) failed = find_failed_sample(filter, filter.pool, path);
    if (failed == nullptr) {
      if (!known) known = facts();
      failed = find_failed_limit(common_, *known, now);
      if (failed != nullptr) return {false, 0, failed->reason};
      failed = find_failed_limit(filter, *known, now);
    }
    if (failed == nullptr) {
      // Only now is it known which pool's groups the common sample must keep whole.
      failed = find_failed_sample(common_, filter.pool, path);
      return failed == nullptr ? verdict : Verdict{false, 0, failed->reason};
    }
    if (nearest_miss == nullptr) nearest_miss = failed;
  }
  return {false, 0, nearest_miss != nullptr ? nearest_miss->reason : in_no_pool_};
}

}  // namespace sievefs
