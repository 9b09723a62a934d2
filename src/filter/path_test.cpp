#include "sievefs/filter/path_test.h"

#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/utf8.h"
#include "sievefs/filter/exclude_syntax.h"
#include "sievefs/filter/glob.h"
#include "sievefs/filter/regex_check.h"

namespace sievefs {
namespace {

using Kind = Rule::Kind;

uint64_t depth_of(std::string_view path) { return std::ranges::count(path, '/'); }

// Each path meets many patterns in a row. Valid until the thread's next call.
const std::string& composed_form_of(std::string_view path) {
  static thread_local std::pair<std::string, std::string> latest;
  if (latest.first != path) latest = {std::string(path), normalized(path, NormalForm::kComposed)};
  return latest.second;
}

bool matches_either_form(const Pattern& pattern, std::string_view path) {
  if (pattern.matches(path)) return true;
  if (is_ascii(path)) return false;
  const std::string& composed = composed_form_of(path);
  return composed != path && pattern.matches(composed);
}

void refuse_own_path(const std::string& pattern, std::span<const std::string> roots,
                     const std::string& literally) {
  for (const std::string& root : roots) {
    if (root == "/" || !(pattern + '/').starts_with(root + '/')) continue;
    const std::string rest = pattern.substr(root.size());
    throw UsageError(
        fmt::format("a pattern starts at the source; write {}, or {} for such a path below it",
                    quote(rest.size() > 1 ? rest : "*"), quote(literally)));
  }
}

class RegexTest : public PathTest {
 public:
  RegexTest(const std::string& regex, bool ignore_case)
      : pattern_(regex, ignore_case), bounds_(pattern_.find_bounds()), depth_(most_slashes(regex)) {
    refuse_unmatchable(regex);
  }

  bool matches(std::string_view path, bool /*is_directory*/) const override {
    return pattern_.matches(path);
  }

  bool could_match_below(std::string_view directory) const override {
    if (depth_of(directory) >= depth_) return false;
    if (!bounds_ || !is_utf8(directory)) return true;
    const std::string start = std::string(directory) + '/';
    return bounds_->first.substr(0, start.size()) <= start && start <= bounds_->second;
  }

 private:
  const Pattern pattern_;
  const std::optional<std::pair<std::string, std::string>> bounds_;
  const size_t depth_;
};

class GlobTest : public PathTest {
 public:
  GlobTest(const Rule& rule, const FilterOptions& options) {
    for (std::string glob : divide_glob(rule.text)) {
      refuse_habits(glob, options.roots);
      const bool is_for_directories = glob.ends_with('/');
      if (is_for_directories && rule.kind == Kind::kGlob) {
        throw UsageError("it can match no file; try " + quote(glob + "**"));
      }
      if (is_for_directories) glob.pop_back();
      globs_.push_back({{glob_to_regex(glob), options.ignore_case},
                        {glob_to_directory_regex(glob), options.ignore_case},
                        is_for_directories});
    }
  }

  bool matches(std::string_view path, bool is_directory) const override {
    return std::ranges::any_of(globs_, [&](const Glob& glob) {
      return (is_directory || !glob.is_for_directories) && matches_either_form(glob.paths, path);
    });
  }

  bool could_match_below(std::string_view directory) const override {
    return std::ranges::any_of(
        globs_, [&](const Glob& glob) { return matches_either_form(glob.directories, directory); });
  }

 private:
  struct Glob {
    Pattern paths;
    Pattern directories;
    bool is_for_directories = false;
  };

  // Other tools take these, and here they would match nothing.
  static void refuse_habits(const std::string& glob, std::span<const std::string> roots) {
    if (glob.starts_with('!')) {
      throw UsageError(
          "a '!' negates only in the file of --exclude-from; write \\! for the character");
    }
    refuse_own_path(glob, roots, '.' + glob);
  }

  std::vector<Glob> globs_;
};

class DepthTest : public PathTest {
 public:
  explicit DepthTest(uint64_t most) : most_(most) {}
  bool matches(std::string_view path, bool /*is_directory*/) const override {
    return depth_of(path) > most_;
  }

 private:
  const uint64_t most_;
};

class PrefixTest : public PathTest {
 public:
  explicit PrefixTest(std::string characters) : characters_(std::move(characters)) {}
  bool matches(std::string_view path, bool /*is_directory*/) const override {
    return characters_.contains(path[path.rfind('/') + 1]);
  }

 private:
  const std::string characters_;
};

// Patterns and paths are both brought into one normal form.
class ExcludeFileTest : public PathTest {
 public:
  ExcludeFileTest(std::span<const Rule> rules, const FilterOptions& options)
      : form_(options.ignore_case ? NormalForm::kComposedLowerCase : NormalForm::kComposed) {
    for (const Rule& rule : rules) {
      const auto visit_line = [&](std::string_view line, size_t number) {
        add_line(line, rule.text, number, options.roots);
      };
      for_each_line(*rule.contents, rule.text, visit_line, LoneCr::kKeep);
    }
  }

  bool matches(std::string_view path, bool is_directory) const override {
    const IgnoreList::Line* line = find(path, is_directory);
    return line != nullptr && !line->is_negated;
  }

  std::string describe_line(std::string_view path, bool is_directory) const override {
    const IgnoreList::Line* line = find(path, is_directory);
    return line == nullptr ? ""
                           : (line->is_negated ? "kept by " : "excluded by ") + line->description;
  }

 private:
  void add_line(std::string_view line, std::string_view file, size_t number,
                std::span<const std::string> roots) {
    validate_exclude_line(line);
    refuse_own_path(std::string(line), roots, std::string(line.substr(1)));
    if (!list_.add_line(normalized(line, form_), file, number)) {
      throw UsageError(quote(line) +
                       " has an unclosed '[' or an unknown character class, and matches nothing; "
                       "write \\[ for the character");
    }
  }

  const IgnoreList::Line* find(std::string_view path, bool is_directory) const {
    if (form_ == NormalForm::kComposed && is_ascii(path)) return list_.match(path, is_directory);
    return list_.match(normalized(path, form_), is_directory);
  }

  const NormalForm form_;
  IgnoreList list_;
};

class ListTest : public PathTest {
 public:
  ListTest(const Rule& rule, std::span<const std::string> roots)
      : file_(rule.text), list_(*rule.contents, rule.text, roots) {}

  bool matches(std::string_view path, bool /*is_directory*/) const override {
    return list_.find(path) != 0;
  }
  bool could_match_below(std::string_view directory) const override {
    return list_.could_hold_below(directory);
  }
  std::string describe_line(std::string_view path, bool /*is_directory*/) const override {
    const size_t line = list_.find(path);
    return line == 0 ? "" : fmt::format("listed at {}:{}", printable(file_), line);
  }
  const PathList* list() const override { return &list_; }

 private:
  const std::string file_;
  const PathList list_;
};

}  // namespace

std::shared_ptr<const PathTest> make_path_test(std::span<const Rule> rules,
                                               const FilterOptions& options) {
  const Rule& rule = rules.front();
  switch (rule.kind) {
    case Kind::kRegex:
    case Kind::kExcludeRegex:
      return std::make_shared<RegexTest>(rule.text, options.ignore_case);
    case Kind::kGlob:
    case Kind::kExcludeGlob:
      return std::make_shared<GlobTest>(rule, options);
    case Kind::kMaxDepth:
      return std::make_shared<DepthTest>(rule.number);
    case Kind::kHiddenPrefixes:
      return std::make_shared<PrefixTest>(rule.text);
    case Kind::kExcludeFrom:
      return std::make_shared<ExcludeFileTest>(rules, options);
    case Kind::kFilesFrom:
      return std::make_shared<ListTest>(rule, options.roots);
    default:
      return nullptr;
  }
}

}  // namespace sievefs
