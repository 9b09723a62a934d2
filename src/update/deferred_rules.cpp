#include "sievefs/update/deferred_rules.h"

namespace sievefs {
namespace {

// take_due() visits every entry, so it must not run once for each of them.
constexpr std::chrono::milliseconds kMinPollInterval{20};

Recheck make_recheck(const std::string& path, Write write, SteadyClock::time_point apply_before) {
  Recheck recheck(path, kItsRules, {.write = write});
  recheck.apply_rules_before = apply_before;
  return recheck;
}

}  // namespace

void DeferredRules::record_events(const Recheck& events) {
  const SteadyClock::time_point now = SteadyClock::now();
  const MutexLock lock(mutex_);
  entries_[events.path] = {now + kRuleQuietPeriod, now, events.get_rule_write()};
  next_due_ = std::min(next_due_.load(), now + kRuleQuietPeriod);
}

void DeferredRules::schedule(const Recheck& recheck, SteadyClock::time_point due) {
  const MutexLock lock(mutex_);
  Entry& entry =
      entries_.try_emplace(recheck.path, Entry{due, {}, recheck.get_rule_write()}).first->second;
  entry.due = std::max(entry.due, due);
  next_due_ = std::min(next_due_.load(), entry.due);
}

std::vector<Recheck> DeferredRules::take_due() {
  const SteadyClock::time_point now = SteadyClock::now();
  std::vector<Recheck> rechecks;
  if (now < next_due_.load()) return rechecks;
  SteadyClock::time_point next_due = SteadyClock::time_point::max();
  const MutexLock lock(mutex_);
  absl::erase_if(entries_, [&](const auto& item) {
    const auto& [path, entry] = item;
    if (entry.due > now) {
      next_due = std::min(next_due, entry.due);
      return false;
    }
    rechecks.push_back(make_recheck(path, entry.write, now - kRuleQuietPeriod));
    return true;
  });
  next_due_ = std::max(next_due, now + kMinPollInterval);
  return rechecks;
}

std::vector<Recheck> DeferredRules::take_unchanged_since(SteadyClock::time_point time) {
  std::vector<Recheck> rechecks;
  const MutexLock lock(mutex_);
  absl::erase_if(entries_, [&](const auto& item) {
    if (item.second.event_at > time) return false;
    rechecks.push_back(make_recheck(item.first, Write::kNone, SteadyClock::now()));
    return true;
  });
  if (entries_.empty()) next_due_ = SteadyClock::time_point::max();
  return rechecks;
}

}  // namespace sievefs
