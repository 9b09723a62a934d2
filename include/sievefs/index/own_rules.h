#pragma once

#include <memory>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/index/rule_snapshot.h"

namespace sievefs {

// A change to a rule file or marker that hides less applies after this time with no further change.
inline constexpr std::chrono::seconds kRuleQuietPeriod{1};

class OwnRules;
using OwnRulesPtr = std::shared_ptr<const OwnRules>;  // Null for a directory that has no rules.

// The rules that one directory's own files impose on its subtree. Immutable.
//
// Programs such as git replace a .gitignore by removing it and creating another. So after a change
// the earlier snapshots stay in force beside the new one, and a path is hidden if any hides it.
class OwnRules {
 public:
  // The result of reading the directory's rule files.
  struct Observation {
    RuleSnapshotPtr snapshot;  // Never null.
    bool has_writer = false;   // A file is open for writing, so `snapshot` has its previous text.
    bool is_first = false;     // The directory's rules have never been read before.
  };

  // Returns the rules that follow from `known` and `observation`, which is `known` itself if
  // nothing has changed. If the last change was before `apply_before`, only the observed snapshot
  // stays in force.
  static OwnRulesPtr update(const OwnRulesPtr& known, const Observation& observation,
                            SteadyClock::time_point apply_before = {});

  // Whether the same snapshots are in force in both.
  static bool have_same_effect(const OwnRulesPtr& left, const OwnRulesPtr& right);

  const std::vector<RuleSnapshotPtr>& snapshots() const { return snapshots_; }
  const RuleSnapshotPtr& latest() const { return latest_; }
  SteadyClock::time_point changed_at() const { return changed_at_; }

  // Whether the files must be read again after kRuleQuietPeriod, even if no event follows.
  bool has_deferred_change() const { return has_deferred_change_; }

  // The reason why the whole directory is excluded, or an empty string.
  const std::string& exclusion() const;

 private:
  std::vector<RuleSnapshotPtr> snapshots_;  // Those in force; never empty.
  RuleSnapshotPtr latest_;                  // Not in force yet if it only lacks files or a marker.
  SteadyClock::time_point changed_at_;
  bool has_deferred_change_ = false;
};

}  // namespace sievefs
