#include "sievefs/splits/splits_directory.h"

#include <malloc.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/splits/plan_files.h"

namespace sievefs {

SplitsDirectory::SplitsDirectory(std::shared_ptr<Planner> planner, Options options)
    : options_(std::move(options)),
      store_(planner->source(), options_.index, options_.limits),
      planner_(std::move(planner)) {}

std::shared_ptr<Planner> SplitsDirectory::planner() const {
  const MutexLock lock(mutex_);
  return planner_;
}

void SplitsDirectory::replace_planner(std::shared_ptr<Planner> planner,
                                      absl::FunctionRef<void()> change) {
  const MutexLock planning(planning_mutex_);
  change();
  store_.revoke_unless([&](std::string_view path) { return planner->shows(path); });
  planned_version_.reset();
  const MutexLock lock(mutex_);
  planner_.swap(planner);
  failure_.clear();
}

std::vector<SplitsDirectory::Entry> SplitsDirectory::subdirectories() const {
  const std::shared_ptr<const Planner> current = planner();
  std::vector<Entry> entries;
  for (Id id = kRoot + 1; is_directory(id); ++id) {
    const auto has_it = [&](const PoolPacking& pool) {
      return rendering_of(id).applies_to(pool.packing.records);
    };
    if (std::ranges::any_of(current->pools(), has_it)) {
      entries.push_back({std::string(rendering_of(id).directory), id});
    }
  }
  return entries;
}

void SplitsDirectory::note_failure(std::string failure) {
  const MutexLock lock(mutex_);
  failure_ = std::move(failure);
}

void SplitsDirectory::make_plan_current(bool is_for_listing) {
  options_.catch_up(is_for_listing);
  const MutexLock planning(planning_mutex_);
  const size_t revoked_count = store_.get_revoked_count();
  if (planned_version_ == planner()->index_version() && planned_revoked_count_ == revoked_count) {
    return;
  }
  try {
    Planner::Result result = planner()->plan(options_.must_be_whole);
    planned_version_ = result.index_version;
    planned_revoked_count_ = revoked_count;
    store_.adopt(std::move(result.plan));
  } catch (const SourceUnreadable&) {
    throw;
  } catch (const Error& error) {
    note_failure(error.what());
    throw;
  }
  note_failure({});
  ++plans_made_;
  ::malloc_trim(0);  // Planning takes more memory for a moment than the plan keeps.
}

std::shared_ptr<const Plan> SplitsDirectory::current_plan() {
  make_plan_current(false);
  return store_.plan();
}

std::vector<SplitsDirectory::Entry> SplitsDirectory::list(Id directory) {
  make_plan_current(true);
  const auto [plan, keys, whole_files] = store_.list(directory == kRoot);
  std::vector<Entry> entries;
  if (directory == kRoot) entries = subdirectories();
  for (const auto& [name, key] : whole_files) {
    entries.push_back({std::string(name), id_of(key, kRoot)});
  }
  const Rendering& rendering = rendering_of(directory);
  for (size_t i = 0; i < keys.size(); ++i) {
    const Split& split = *plan->splits[i];
    if (!rendering.applies_to(split.records)) continue;
    entries.push_back({split.name + std::string(rendering.suffix), id_of(keys[i], directory)});
  }
  return entries;
}

std::optional<SplitsDirectory::Id> SplitsDirectory::lookup(Id directory, std::string_view name) {
  if (directory == kRoot) {
    for (const Entry& entry : subdirectories()) {
      if (entry.name == name) return entry.id;
    }
    if (std::ranges::contains(kPlanFileNames, name)) {
      make_plan_current(false);
      const std::optional<PlanStore::Key> key = store_.find_whole_file(name);
      return key ? std::optional(id_of(*key, kRoot)) : std::nullopt;
    }
  }
  const std::string_view suffix = rendering_of(directory).suffix;
  if (!name.ends_with(suffix)) return std::nullopt;
  name.remove_suffix(suffix.size());
  options_.apply_rule_events(true);
  std::optional<PlanStore::Key> key = store_.find(name, rendering_id_of(directory));
  if (!key) {
    make_plan_current(false);
    key = store_.find(name, rendering_id_of(directory));
  }
  return key ? std::optional(id_of(*key, directory)) : std::nullopt;
}

void SplitsDirectory::check_not_revoked(Id file) {
  options_.apply_rule_events(false);
  store_.check_not_revoked(key_of(file));
}

std::vector<SplitsDirectory::Id> SplitsDirectory::revoke_rejected() {
  std::vector<Id> files;
  for (const PlanStore::Key key : store_.revoke_rejected()) {
    for (Id directory = kRoot; is_directory(directory); ++directory) {
      files.push_back(id_of(key, directory));
    }
  }
  return files;
}

size_t SplitsDirectory::planned_splits() {
  const std::shared_ptr<const Plan> plan = store_.plan();
  return plan ? plan->splits.size() : 0;
}

std::vector<std::string> SplitsDirectory::describe_problems() {
  std::vector<std::string> problems = store_.describe_refusals();
  const MutexLock lock(mutex_);
  if (!failure_.empty()) problems.push_back("the last try at a plan failed: " + failure_);
  return problems;
}

}  // namespace sievefs
