#include "sievefs/index/own_rules.h"

#include <algorithm>

namespace sievefs {
namespace {

// Bounds the cost of a file that changes more often than kRuleQuietPeriod for a long time.
constexpr size_t kMaxSnapshots = 32;

}  // namespace

OwnRulesPtr OwnRules::update(const OwnRulesPtr& known, const Observation& observation,
                             SteadyClock::time_point apply_before) {
  const RuleFiles& content = observation.snapshot->content();
  const bool is_empty = content == RuleFiles{};
  OwnRules rules;
  if (!observation.has_writer && (known ? known->latest_->content() == content : is_empty)) {
    if (!known || !known->has_deferred_change_ || known->changed_at_ > apply_before) return known;
    if (is_empty) return nullptr;
    rules.latest_ = known->latest_;
    rules.snapshots_ = {rules.latest_};
    return std::make_shared<OwnRules>(std::move(rules));
  }

  std::vector<RuleSnapshotPtr>& snapshots = rules.snapshots_;
  if (known) {
    snapshots = known->snapshots_;
  } else if (!observation.is_first) {
    snapshots = {std::make_shared<RuleSnapshot>(RuleFiles{})};
  }
  const auto equal = std::ranges::find(snapshots, content, &RuleSnapshot::content);
  rules.latest_ = equal != snapshots.end() ? *equal : observation.snapshot;
  // A removal is deferred as a whole. Otherwise the files that a negated pattern keeps would be
  // hidden while their .gitignore is being replaced.
  const auto is_superset = [&](const RuleSnapshotPtr& snapshot) {
    return content.is_subset_of(snapshot->content());
  };
  if (std::ranges::none_of(snapshots, is_superset)) snapshots.push_back(rules.latest_);
  if (snapshots.size() > kMaxSnapshots) snapshots.erase(snapshots.begin() + 1);
  rules.changed_at_ = SteadyClock::now();
  rules.has_deferred_change_ =
      observation.has_writer || snapshots.size() > 1 || snapshots.front() != rules.latest_;
  return std::make_shared<OwnRules>(std::move(rules));
}

bool OwnRules::have_same_effect(const OwnRulesPtr& left, const OwnRulesPtr& right) {
  return left == right || (left && right && left->snapshots_ == right->snapshots_);
}

const std::string& OwnRules::exclusion() const {
  for (const RuleSnapshotPtr& snapshot : snapshots_) {
    if (!snapshot->exclusion().empty()) return snapshot->exclusion();
  }
  return snapshots_.front()->exclusion();
}

}  // namespace sievefs
