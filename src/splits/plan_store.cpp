#include "sievefs/splits/plan_store.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/splits/plan_files.h"

namespace sievefs {
namespace {

// Such as plan.json. Each is found by one name, so an old one need only outlast a lookup and its
// open.
constexpr auto kKeepWholeFilesFor = std::chrono::minutes(1);

// An estimate, for the cap on what is kept.
size_t memory_of(const Split& split) {
  constexpr size_t kBookkeepingBytes = 600;
  return kBookkeepingBytes + split.pieces.memory();
}

VirtualFilePtr render(const Rendering& rendering, const RenderingInput& input) try {
  return rendering.make(input);
} catch (const Error& error) {
  if (error.code() != EINVAL) throw;
  return make_refusing_file(input.split->bytes,
                            rendering.path_of(input.split->name) + ": " + error.what());
}

[[noreturn]] void fail_as_revoked() {
  throw Error(
      ESTALE,
      "the split was revoked: the rules have changed, and the view lacks one of its members");
}

// A symlink is also rejected if a path that it leads through is.
bool is_rejected_member(const Tree& tree, std::string_view path) {
  const auto is_rejected = [&](std::string_view one) { return tree.is_rejected_by_own_rules(one); };
  if (is_rejected(path)) return true;
  const NodeId id = tree.has_dependent_links() ? tree.find(path) : kNoNode;
  return id != kNoNode && tree.kind(id) == NodeKind::kLink &&
         std::ranges::any_of(tree.link(id).needs, is_rejected);
}

}  // namespace

PlanStore::PlanStore(const Source& source, const Index* index, Limits limits)
    : source_(source),
      index_(index),
      initial_rules_version_(index == nullptr ? 0 : index->read()->rules_version()),
      limits_(limits) {}

// A rewrite that keeps size and mtime keeps the split's name too. Its lines are others all the
// same, so the name then goes to a new key, and the old one stays behind and fails its readers.
PlanStore::Key PlanStore::adopt_split(std::shared_ptr<const Split>& split) {
  const auto [known, is_new] = by_name_.try_emplace(split->name);
  if (!is_new) {
    Kept& old = kept_.at(known->second);
    if (split->pieces == old.split->pieces && !revoked_.contains(known->second)) {
      // One copy serves both plans, unless what the name leaves out may have changed.
      if (split->hosts || old.split->hosts || split->groups != old.split->groups ||
          split->partition != old.split->partition) {
        old.split = split;
      }
      split = old.split;
      if (!old.expires) return known->second;
    }
    if (!old.expires) retire(known->second, limits_.keep_for);
  }
  return known->second = add({split, {}, split->newest_mtime, memory_of(*split), {}});
}

void PlanStore::adopt(Plan plan) {
  const MutexLock lock(mutex_);
  absl::flat_hash_set<Key> current;
  for (auto& split : plan.splits) current.insert(adopt_split(split));
  if (plan_) {
    for (const auto& split : plan_->splits) {
      const Key key = by_name_.at(split->name);
      if (!current.contains(key)) retire(key, limits_.keep_for);
    }
  }
  for (const auto& [name, key] : std::exchange(whole_files_, {})) retire(key, kKeepWholeFilesFor);
  plan_ = std::make_shared<const Plan>(std::move(plan));
  drop_expired();
}

PlanStore::Key PlanStore::add(Kept&& kept) {
  kept_.emplace(++latest_key_, std::move(kept));
  return latest_key_;
}

std::optional<PlanStore::Key> PlanStore::whole_file(std::string_view name) {
  if (!std::ranges::contains(list_plan_files(*plan_), name)) return std::nullopt;
  Key& key = whole_files_[std::string(name)];
  if (key == 0) {
    const auto [file, mtime] = make_plan_file(name, plan_, source_);
    key = add({nullptr, {file}, mtime, file->size(), {}});
  }
  return key;
}

void PlanStore::retire(Key key, SteadyClock::duration keep_for) {
  Kept& retiring = kept_.at(key);
  if (retiring.expires) {
    retired_.erase({*retiring.expires, key});
  } else {
    retired_bytes_ += retiring.bytes;
  }
  retiring.expires = SteadyClock::now() + keep_for;
  retired_.emplace(*retiring.expires, key);
}

void PlanStore::drop_expired() {
  while (!retired_.empty() &&
         (retired_bytes_ > limits_.keep_bytes || retired_.begin()->first <= SteadyClock::now())) {
    const auto dropped = kept_.extract(retired_.extract(retired_.begin()).value().second);
    retired_bytes_ -= dropped.mapped().bytes;
    if (!dropped.mapped().split) continue;
    const auto is_open = [](const VirtualFilePtr& file) { return file.use_count() > 1; };
    if (std::ranges::none_of(dropped.mapped().files, is_open)) rule_checks_.erase(dropped.key());
    const auto named = by_name_.find(dropped.mapped().split->name);
    if (named != by_name_.end() && named->second == dropped.key()) by_name_.erase(named);
  }
}

std::shared_ptr<const Plan> PlanStore::plan() {
  const MutexLock lock(mutex_);
  return plan_;
}

PlanStore::Listing PlanStore::list(bool with_whole_files) {
  const MutexLock lock(mutex_);
  Listing listing{plan_, {}, {}};
  for (const auto& split : plan_->splits) listing.splits.push_back(by_name_.at(split->name));
  if (!with_whole_files) return listing;
  for (const std::string_view name : list_plan_files(*plan_)) {
    listing.whole_files.emplace_back(name, *whole_file(name));
  }
  return listing;
}

std::optional<PlanStore::Key> PlanStore::find_whole_file(std::string_view name) {
  const MutexLock lock(mutex_);
  return whole_file(name);
}

std::optional<PlanStore::Key> PlanStore::find(std::string_view name, RenderingId rendering) {
  MutexLock lock(mutex_);
  drop_expired();
  const auto found = by_name_.find(std::string(name));
  if (found == by_name_.end() || revoked_.contains(found->second) ||
      !renderings()[rendering].applies_to(at(found->second).split->records)) {
    return std::nullopt;
  }
  const Key key = found->second;
  // A growing file renames all its splits with each plan, and a job's own must outlast those.
  if (at(key).expires) retire(key, limits_.keep_for);
  track(key);
  lock.unlock();
  check_rules(key);
  lock.lock();
  return revoked_.contains(key) ? std::nullopt : std::optional(key);
}

PlanStore::Kept& PlanStore::at(Key key) {
  const auto found = kept_.find(key);
  if (found == kept_.end()) throw Error(ESTALE, "a file of an earlier plan is no longer kept");
  return found->second;
}

VirtualFilePtr PlanStore::open(Key key, RenderingId rendering) {
  MutexLock lock(mutex_);
  track(key);
  lock.unlock();
  check_not_revoked(key);
  lock.lock();
  if (VirtualFilePtr made = at(key).files[rendering]) return made;
  const RenderingInput input{at(key).split, source_, texts_};
  lock.unlock();

  VirtualFilePtr made = render(renderings()[rendering], input);
  // The kernel never reads an empty file, so its members are checked by rendering it each time.
  if (made->size() == 0) return made;
  lock.lock();
  Kept& kept = at(key);
  if (!kept.files[rendering]) {
    const size_t memory = input.split->pieces.size() * renderings()[rendering].memory_per_piece;
    kept.bytes += memory;
    if (kept.expires) retired_bytes_ += memory;
    kept.files[rendering] = std::move(made);
  }
  return kept.files[rendering];
}

void PlanStore::revoke_unless(absl::FunctionRef<bool(std::string_view)> is_allowed) {
  std::vector<std::pair<Key, std::shared_ptr<const Split>>> all;
  MutexLock lock(mutex_);
  for (const auto& [key, kept] : kept_) all.emplace_back(key, kept.split);
  for (const auto& [key, check] : rule_checks_) {
    if (!kept_.contains(key)) all.emplace_back(key, check.split.lock());
  }
  lock.unlock();
  std::erase_if(all, [&](const auto& one) {
    bool stays = one.second != nullptr;
    if (stays) {
      one.second->pieces.for_each(
          [&](const Piece& piece) { stays = stays && is_allowed(piece.path); });
    }
    return stays;
  });
  lock.lock();
  for (const auto& [key, split] : all) revoke(key);
}

void PlanStore::revoke(Key key) {
  if (revoked_.insert(key).second) newly_revoked_.push_back(key);
  rule_checks_.erase(key);
}

void PlanStore::track(Key key) {
  if (revoked_.contains(key) || !at(key).split) return;
  RuleCheck& check =
      rule_checks_.try_emplace(key, RuleCheck{{}, initial_rules_version_}).first->second;
  if (check.split.expired()) check.split = at(key).split;
}

void PlanStore::check_rules(Key key) {
  if (index_ == nullptr) return;
  const uint64_t version = index_->read()->rules_version();
  MutexLock lock(mutex_);
  auto check = rule_checks_.find(key);
  if (check == rule_checks_.end() || check->second.rules_version >= version) return;
  const auto kept = kept_.find(key);
  const std::shared_ptr<const Split> split =
      kept != kept_.end() ? kept->second.split : check->second.split.lock();
  if (!split) return rule_checks_.erase(check);
  lock.unlock();

  bool is_rejected = false;
  split->pieces.for_each([&](const Piece& piece) {
    is_rejected = is_rejected || is_rejected_member(*index_->read(), piece.path);
  });
  lock.lock();
  if (is_rejected) return revoke(key);
  check = rule_checks_.find(key);
  if (check != rule_checks_.end()) check->second.rules_version = version;
}

std::vector<PlanStore::Key> PlanStore::revoke_rejected() {
  std::vector<Key> keys;
  MutexLock lock(mutex_);
  for (const auto& [key, check] : rule_checks_) keys.push_back(key);
  lock.unlock();
  for (const Key key : keys) check_rules(key);
  lock.lock();
  return std::exchange(newly_revoked_, {});
}

size_t PlanStore::get_revoked_count() {
  const MutexLock lock(mutex_);
  return revoked_.size();
}

void PlanStore::check_not_revoked(Key key) {
  check_rules(key);
  const MutexLock lock(mutex_);
  if (revoked_.contains(key)) fail_as_revoked();
}

Timestamp PlanStore::mtime(Key key) {
  const MutexLock lock(mutex_);
  return at(key).mtime;
}

std::vector<std::string> PlanStore::describe_refusals() {
  constexpr size_t kMost = 20;
  std::vector<std::string> refusals;
  const MutexLock lock(mutex_);
  for (size_t i = 0; plan_ && i < plan_->splits.size() && refusals.size() < kMost; ++i) {
    for (const VirtualFilePtr& file : at(by_name_.at(plan_->splits[i]->name)).files) {
      if (file && !file->refusal().empty()) refusals.emplace_back(file->refusal());
    }
  }
  return refusals;
}

}  // namespace sievefs
