#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/splits/plan_store.h"

namespace sievefs {

// The `.splits` tree. It plans only when asked something that the splits it has kept cannot
// answer. Safe to share between threads. Calls throw Error: ESTALE for an id no longer kept.
class SplitsDirectory {
 public:
  // Joins a key of the store and a rendering; the key 0 gives the rendering's directory. A file's
  // id always means the same bytes, and is never reused.
  using Id = uint64_t;
  static constexpr Id kRoot = kManifest;
  static bool is_directory(Id id) { return key_of(id) == 0; }
  static const Rendering& rendering_of(Id id) { return renderings()[rendering_id_of(id)]; }

  struct Entry {
    std::string name;
    Id id = 0;
  };

  struct Options {
    // Makes the index current.
    std::function<void(bool is_for_listing)> catch_up = [](bool /*is_for_listing*/) {};

    // Makes the .gitignore files and markers in `index` current; see Updater::apply_rule_events().
    std::function<void(bool includes_remote)> apply_rule_events = [](bool /*includes_remote*/) {};

    // The index whose rules revoke splits; may be null.
    const Index* index = nullptr;

    // Fail rather than give a plan that lacks what could not be read.
    bool must_be_whole = false;

    PlanStore::Limits limits = {};
  };

  SplitsDirectory(std::shared_ptr<Planner> planner, Options options);

  // For a reload. No plan is made while `change` brings the index in line with the new planner.
  void replace_planner(std::shared_ptr<Planner> planner, absl::FunctionRef<void()> change);

  std::shared_ptr<const Plan> current_plan();

  // One complete plan, without "." and "..".
  std::vector<Entry> list(Id directory);

  std::optional<Id> lookup(Id directory, std::string_view name);
  VirtualFilePtr open(Id file) { return store_.open(key_of(file), rendering_id_of(file)); }

  // For a file that is open already.
  void check_not_revoked(Id file);

  // Revokes the opened splits that the rules now reject. Returns the files of all splits that have
  // been revoked since the last call.
  std::vector<Id> revoke_rejected();

  Timestamp mtime(Id id) { return is_directory(id) ? started_ : store_.mtime(key_of(id)); }

  // None of these makes a plan.
  std::vector<Entry> subdirectories() const;
  std::vector<PoolPacking> pools() const { return planner()->pools(); }
  uint64_t plans_made() const { return plans_made_; }
  size_t planned_splits();
  std::vector<std::string> describe_problems();

  // To be called about once a second.
  void tidy() { store_.tidy(); }

 private:
  static Id id_of(PlanStore::Key key, Id directory) { return key * kRenderingCount + directory; }
  static PlanStore::Key key_of(Id id) { return id / kRenderingCount; }
  static RenderingId rendering_id_of(Id id) {
    return static_cast<RenderingId>(id % kRenderingCount);
  }

  void make_plan_current(bool is_for_listing) ABSL_LOCKS_EXCLUDED(planning_mutex_);
  std::shared_ptr<Planner> planner() const ABSL_LOCKS_EXCLUDED(mutex_);
  void note_failure(std::string failure) ABSL_LOCKS_EXCLUDED(mutex_);

  const Options options_;
  const Timestamp started_ = Timestamp::now();
  PlanStore store_;
  std::atomic<uint64_t> plans_made_ = 0;

  // Held while planning, and so taken only by those who need the plan that is being made.
  Mutex planning_mutex_;
  std::optional<uint64_t> planned_version_ ABSL_GUARDED_BY(planning_mutex_);
  size_t planned_revoked_count_ ABSL_GUARDED_BY(planning_mutex_) = 0;

  mutable Mutex mutex_;
  std::shared_ptr<Planner> planner_ ABSL_GUARDED_BY(mutex_);

  // Why the latest try at a plan failed, unless the index shows that.
  std::string failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
