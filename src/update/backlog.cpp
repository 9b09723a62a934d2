#include "sievefs/update/backlog.h"

namespace sievefs {

bool Backlog::Entry::has_job(Ticket up_to, Scope scope) const {
  const auto counts = [&](const std::unique_ptr<Job>& job) {
    return job && job->cause <= up_to && job->recheck.scope >= scope;
  };
  return counts(waiting) || counts(running);
}

bool Backlog::add(Recheck recheck, Ticket cause, Ticket now) {
  Entry& entry = entries_[recheck.path];
  if (entry.waiting) {
    entry.waiting->recheck.add(recheck);
    entry.waiting->cause = std::min(entry.waiting->cause, cause);
    entry.waiting->queued_at = now;
    return false;
  }
  entry.waiting = std::make_unique<Job>(std::move(recheck), cause, now);
  if (entry.running) return false;
  ready_.emplace(cause, &entry);
  return true;
}

Backlog::Job& Backlog::begin_next() {
  takes_newest_ = !takes_newest_;
  // The last of one cause, which walks a tree depth first and so keeps the backlog short.
  const auto after = takes_newest_ ? ready_.end() : ready_.upper_bound(ready_.begin()->first);
  Entry& entry = *ready_.extract(std::prev(after)).mapped();
  entry.running = std::move(entry.waiting);
  entry.running->alive_at = SteadyClock::now();
  return *entry.running;
}

Backlog::Ended Backlog::end(const Job& job) {
  const auto found = entries_.find(job.recheck.path);
  Entry& entry = found->second;
  const Ended ended{entry.waiting != nullptr, std::exchange(entry.is_awaited, false)};
  entry.running.reset();
  if (ended.has_successor) {
    ready_.emplace(entry.waiting->cause, &entry);
  } else {
    entries_.erase(found);
  }
  return ended;
}

Backlog::Entry* Backlog::find(std::string_view path) {
  const auto found = entries_.find(path);
  return found == entries_.end() ? nullptr : &found->second;
}

void Backlog::each_within(const std::string& path,
                          absl::FunctionRef<bool(const std::string&, Entry&)> visit) {
  if (Entry* itself = find(path); itself != nullptr && !visit(path, *itself)) return;
  const std::string stem = path + '/';
  auto at = entries_.lower_bound(stem);
  while (at != entries_.end() && at->first.starts_with(stem) && visit(at->first, at->second)) ++at;
}

}  // namespace sievefs
