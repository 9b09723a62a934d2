#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/base/units.h"
#include "sievefs/filter/path_key.h"

namespace sievefs {

inline constexpr size_t kMostPools = 1000;

// One test, as the user set it.
struct Rule {
  enum class Kind {
    kRegex,
    kGlob,
    kExcludeRegex,
    kExcludeGlob,
    kExcludeFrom,
    kFilesFrom,
    kMinSize,
    kMaxSize,
    kNewer,
    kOlder,
    kSample,
    kMaxDepth,
    kHiddenPrefixes,
    kMarker,
  };

  Kind kind = Kind::kRegex;
  std::string description;  // Such as "min-size '1K' (rules.toml:3)".
  std::string text;         // A pattern, a file's name, or the first characters that hide a name.
  uint64_t number = 0;      // A size, a depth, or the greatest hash that is in a sample.
  TimeLimit time;

  std::shared_ptr<const std::string> contents = {};  // For a rule that reads a file.
};

struct PoolRules {
  std::string name;
  std::vector<std::vector<Rule>> filters;
};

struct FilterOptions {
  std::vector<Rule> common;
  std::vector<PoolRules> pools;
  bool keep_unpooled = false;
  bool ignore_case = false;
  bool gitignore = false;
  bool skip_links = false;
  bool keep_empty_dirs = false;
  std::vector<std::string> roots = {};  // The ways to spell SOURCE as an absolute path.
  std::vector<PathKey> groups = {};     // Each pool's --group, which a sample keeps whole.
};

}  // namespace sievefs
