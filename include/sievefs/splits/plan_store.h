#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/splits/planner.h"
#include "sievefs/splits/rendering.h"

namespace sievefs {

// The current plan, the splits of earlier ones for a while, and the files made from them. Safe to
// share between threads. Calls throw Error: ESTALE for a key that is no longer kept.
class PlanStore {
 public:
  // Stands for the files of one split, or for one file of a whole plan. Never 0, and never reused.
  using Key = uint64_t;

  // For splits that the current plan lacks.
  struct Limits {
    SteadyClock::duration keep_for = std::chrono::hours(24);
    size_t keep_bytes = size_t{256} << 20;
  };

  struct Listing {
    std::shared_ptr<const Plan> plan;
    std::vector<Key> splits;
    std::vector<std::pair<std::string_view, Key>> whole_files;
  };

  // Unless `index` is null, a split is revoked once a .gitignore or a marker in `index` rejects one
  // of its members. Each split is checked when it is next used, or by revoke_rejected().
  PlanStore(const Source& source, const Index* index, Limits limits);

  void adopt(Plan plan);
  std::shared_ptr<const Plan> plan();

  Listing list(bool with_whole_files);

  // The current plan's plan.json, history or fingerprints.
  std::optional<Key> find_whole_file(std::string_view name);
  std::optional<Key> find(std::string_view name, RenderingId rendering);

  // A split that can never be shown so gives a file that opens, and fails when read.
  VirtualFilePtr open(Key key, RenderingId rendering);

  // Takes away for good each split with a file that fails the test, and the whole plan's files.
  void revoke_unless(absl::FunctionRef<bool(std::string_view path)> is_allowed);

  // Checks the splits that have been opened against the rules in the index. Returns the keys that
  // have been revoked for any reason since the last call.
  std::vector<Key> revoke_rejected();

  size_t get_revoked_count();

  // For those who have one of its files open.
  void check_not_revoked(Key key);

  // It depends only on the content, so that it is the same after a remount.
  Timestamp mtime(Key key);

  // Why files of the current plan have failed their readers so.
  std::vector<std::string> describe_refusals();

  void tidy() { texts_.tidy(); }

 private:
  struct Kept {
    std::shared_ptr<const Split> split;
    std::array<VirtualFilePtr, kRenderingCount> files;
    Timestamp mtime;
    size_t bytes = 0;
    std::optional<SteadyClock::time_point> expires;  // Unset while it is part of the current plan.
  };

  // The members of a split, which can outlive its entry in `kept_` while one of its files is open.
  struct RuleCheck {
    std::weak_ptr<const Split> split;
    uint64_t rules_version = 0;  // The Tree::rules_version() that the members last passed.
  };

  void check_rules(Key key) ABSL_LOCKS_EXCLUDED(mutex_);
  void revoke(Key key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void track(Key key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Key adopt_split(std::shared_ptr<const Split>& split) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Key add(Kept&& kept) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Key> whole_file(std::string_view name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void retire(Key key, SteadyClock::duration keep_for) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void drop_expired() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Kept& at(Key key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Source& source_;
  const Index* const index_;
  const uint64_t initial_rules_version_;
  const Limits limits_;
  TextCache texts_;

  // Never held while reading the source.
  Mutex mutex_;
  std::shared_ptr<const Plan> plan_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Key> whole_files_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Key, Kept> kept_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, Key> by_name_ ABSL_GUARDED_BY(mutex_);
  absl::btree_set<std::pair<SteadyClock::time_point, Key>> retired_ ABSL_GUARDED_BY(mutex_);
  size_t retired_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<Key> revoked_ ABSL_GUARDED_BY(mutex_);
  std::vector<Key> newly_revoked_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Key, RuleCheck> rule_checks_ ABSL_GUARDED_BY(mutex_);  // Of used splits.
  Key latest_key_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sievefs
