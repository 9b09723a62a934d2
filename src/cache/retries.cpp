#include "sievefs/cache/retries.h"

#include <algorithm>
#include <vector>

namespace sievefs {
namespace {

constexpr size_t kMostRecords = 512;  // Each may hold a descriptor.
constexpr std::chrono::seconds kLongestCall{2};

// Anonymous callers share their notes on each node.
uint64_t key_of(Caller caller, NodeId id) { return caller != kAnonymous ? caller : ~id; }

}  // namespace

Retries::Record Retries::put(uint64_t key, NodeId id, Notes notes) {
  Record displaced;
  if (records_.size() >= kMostRecords && !records_.contains(key)) {
    const auto oldest = std::ranges::min_element(
        records_, {}, [](const auto& entry) { return entry.second.expires; });
    displaced = std::move(records_.extract(oldest).mapped());
  }
  is_empty_ = false;
  Record& record = records_[key];
  if (record.id != kNoNode) displaced = std::move(record);
  record = {id, std::move(notes), SteadyClock::now() + kLongestCall};
  return displaced;
}

void Retries::note_refusal(Caller caller, NodeId id) {
  std::array<Record, 2> displaced;
  const MutexLock lock(mutex_);
  displaced[0] = put(key_of(caller, id), id, {.was_refused = true, .path = {}, .pin = {}});
  if (caller == kAnonymous) displaced[1] = put(kAnonymous, id, {});
}

bool Retries::begin_lookup(Caller caller) {
  if (is_empty_) return false;
  const MutexLock lock(mutex_);
  const auto found = records_.find(caller);
  if (found == records_.end()) return false;
  found->second.notes.was_refused = false;
  return true;
}

void Retries::note_lookup(Caller caller, NodeId id, std::string path,
                          std::shared_ptr<const Pin> pin) {
  Record displaced;
  const MutexLock lock(mutex_);
  const auto refusal = records_.find(caller);
  if (refusal == records_.end()) return;
  // Only a refusal extends the time, or a busy thread would stay marked for ever.
  const SteadyClock::time_point expires = refusal->second.expires;
  displaced = put(key_of(caller, id), id, {false, std::move(path), std::move(pin)});
  records_[key_of(caller, id)].expires = expires;
}

Retries::Notes Retries::find(Caller caller, NodeId id) {
  if (is_empty_) return {};
  const MutexLock lock(mutex_);
  const auto found = records_.find(key_of(caller, id));
  return found != records_.end() && found->second.id == id ? found->second.notes : Notes{};
}

void Retries::note_end(Caller caller, NodeId id) {
  if (is_empty_ || caller == kAnonymous) return;
  Record displaced;
  const MutexLock lock(mutex_);
  if (auto found = records_.extract(key_of(caller, id))) displaced = std::move(found.mapped());
  is_empty_ = records_.empty();
}

void Retries::expire() {
  const SteadyClock::time_point now = SteadyClock::now();
  std::vector<Record> displaced;
  const MutexLock lock(mutex_);
  absl::erase_if(records_, [&](const auto& entry) {
    if (entry.second.expires < now) displaced.push_back(entry.second);
    return entry.second.expires < now;
  });
  is_empty_ = records_.empty();
}

}  // namespace sievefs
