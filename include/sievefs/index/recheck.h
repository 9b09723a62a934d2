#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "sievefs/index/tree.h"
#include "sievefs/source/source_file.h"

namespace sievefs {

// A name in one of the tree's directories, whether or not the tree has a node there.
using Place = std::pair<NodeId, std::string>;

// Stands for a directory's own attributes, where the name of one of its entries is expected.
inline constexpr std::string_view kItself;

// Stands in the same way for those of its rules that lie elsewhere, as in .git/info.
inline constexpr std::string_view kItsRules = ".";

// How much of a directory to look at, beside its own attributes.
enum class Scope : uint8_t {
  kNames,    // Only the entries named.
  kListing,  // All of its entries.
  kSubtree,  // All below it too.
};

// What is known of a name before it is looked at.
struct Hint {
  Write write = Write::kNone;
  bool is_guess = false;       // A caller asked for it. Nothing says that it ever existed.
  bool is_other_link = false;  // The change was seen through another hard link.
  bool was_missing = false;    // It is a directory that could not be found just now.

  void add(const Hint& later) {
    if (later.write != Write::kNone) write = later.write;
    is_guess &= later.is_guess;
    is_other_link &= later.is_other_link;
    was_missing |= later.was_missing;
  }
};

// What the scan of a deep directory passes to that of its only subdirectory. Resolving each path
// from the root would make the scan of a chain of directories quadratic.
struct ScanParent {
  NodeId id = kNoNode;
  std::shared_ptr<const OpenFile> directory;
  DirectoryRules rules;                   // Those in force in the parent.
  std::optional<uint64_t> rules_version;  // The Tree::rules_version() that `rules` belong to.
};

// A directory where the index may be out of date. The first scan, an event, a rescan and an open
// all come down to these.
struct Recheck {
  Recheck(std::string directory, Scope how_much) : path(std::move(directory)), scope(how_much) {}
  Recheck(std::string directory, std::string_view name, Hint hint = {})
      : path(std::move(directory)) {
    add(name, hint);
  }

  // A node's own place: its name in its parent.
  static Recheck of_node(const Tree& tree, NodeId id, Hint hint = {}) {
    return {tree.path(tree.parent(id)), tree.name(id), hint};
  }

  void add(std::string_view name, Hint hint) {
    const auto [known, is_new] = names.try_emplace(std::string(name), hint);
    if (!is_new) known->second.add(hint);
  }

  // For the same directory.
  void add(const Recheck& later) {
    scope = std::max(scope, later.scope);
    is_exact |= later.is_exact;
    was_missing |= later.was_missing;
    has_new_rules |= later.has_new_rules;
    spares_remote &= later.spares_remote;
    apply_rules_before = std::max(apply_rules_before, later.apply_rules_before);
    parent.reset();
    for (const auto& [name, hint] : later.names) add(name, hint);
  }

  // The last write that inotify reported for one of the directory's rule files.
  Write get_rule_write() const {
    for (const std::string_view name : {kGitignoreName, kItsRules}) {
      const auto found = names.find(std::string(name));
      if (found != names.end()) return found->second.write;
    }
    return Write::kNone;
  }

  std::string path;
  Scope scope = Scope::kNames;
  absl::btree_map<std::string, Hint> names;  // Only for Scope::kNames.
  bool is_exact = true;        // The attributes that a remote source has cached will not do.
  bool was_missing = false;    // This is the second try.
  bool has_new_rules = false;  // Entries may come and go although the source is the same.
  bool spares_remote = false;  // Nobody has asked for it, so it sends a remote source nothing.

  // A deferred change of the directory's rules is applied if it was observed before this time.
  SteadyClock::time_point apply_rules_before;
  std::shared_ptr<const ScanParent> parent;  // Optional.
};

}  // namespace sievefs
