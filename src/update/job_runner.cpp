#include "sievefs/update/job_runner.h"

#include <limits>

namespace sievefs {
namespace {

using namespace std::chrono_literals;

constexpr Ticket kAnyTicket = std::numeric_limits<Ticket>::max();

JobRunner::Lane urgent_lane(const Recheck& recheck) {
  return recheck.scope == Scope::kNames ? JobRunner::kNames : JobRunner::kListings;
}

// Visits each directory above this one, from the root down.
void each_ancestor(std::string_view path, absl::FunctionRef<void(std::string_view)> visit) {
  for (size_t end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
    visit(path.substr(0, end));
  }
}

}  // namespace

// Queues what one look leads to.
class JobRunner::Listener : public LookListener {
 public:
  Listener(JobRunner& runner, Backlog::Job& job, Lane lane)
      : runner_(runner), job_(job), lane_(lane), began_(++runner.latest_ticket_) {}

  std::optional<Error> run(const Recheck& recheck) {
    recheck_ = &recheck;
    const Timestamp now = runner_.source_.now();
    std::optional<Error> failed_guess = runner_.scanner_.look(recheck, *this);
    runner_.ages_.note_verdicts(now);
    for (const Touch& touch : touches_) recheck_other_links(touch);
    return failed_guess;
  }

 private:
  struct Touch {
    FileStat stat;
    Write write = Write::kNone;
    bool is_removal = false;  // Only `stat.identity` is set.
  };

  void follow_up(Recheck next, bool is_news) override {
    const MutexLock lock(runner_.mutex_);
    const Lane lane = lane_ == kRoutine && !is_news ? kRoutine : urgent_lane(next);
    // This look may have come upon a change before the job of its event did. That job will then
    // find nothing to do, and whoever waits for it must wait for this instead.
    Ticket cause = job_.cause;
    if (const Backlog::Entry* events = runner_.backlogs_[kNames].find(recheck_->path);
        events && is_news) {
      if (events->waiting) cause = std::min(cause, events->waiting->cause);
      if (events->running) cause = std::min(cause, events->running->cause);
    }
    runner_.add_to(lane, std::move(next), cause);
  }

  void hard_link_touched(const FileStat& stat, Write write) override {
    touches_.push_back({stat, write});
  }

  void hard_link_lost(const FileIdentity& file) override {
    Touch& touch = touches_.emplace_back();
    touch.stat.identity = file;
    touch.is_removal = true;
  }

  void rules_deferred(SteadyClock::time_point due) override {
    runner_.deferred_rules_.schedule(*recheck_, due);
  }

  void examined(size_t /*entries*/, const ScanSummary& /*summary*/) override {
    job_.alive_at = SteadyClock::now();
  }

  // An event names one link of a file, but the change shows through all of them.
  void recheck_other_links(const Touch& touch) {
    HardLinkThrottle& throttle = runner_.link_throttle_;
    if (touch.write == Write::kNone &&
        throttle.try_defer(touch.stat.identity, touch.is_removal ? nullptr : &touch.stat)) {
      return;
    }
    if (!begin_link_round(touch)) return;
    const Hint hint{.write = touch.write, .is_other_link = true};
    const std::vector<NodeId> links = runner_.index_.read()->links_to(touch.stat.identity);
    throttle.record_scan(touch.stat, links.size());
    for (const NodeId link : links) {
      const auto tree = runner_.index_.read();
      if (tree->contains(link) && (touch.write != Write::kNone || tree->stat(link) != touch.stat)) {
        follow_up(Recheck::of_node(*tree, link, hint), true);
      }
    }
  }

  // One round serves all the events that came before it. A round for each of them would take
  // quadratic time when every link of a file is touched.
  bool begin_link_round(const Touch& touch) {
    const MutexLock lock(runner_.mutex_);
    LinkRound& round = runner_.link_rounds_[touch.stat.identity];
    if (round.began > job_.queued_at &&
        (touch.write == Write::kNone || touch.write == round.write)) {
      return false;
    }
    round = {began_, touch.write};
    return true;
  }

  JobRunner& runner_;
  Backlog::Job& job_;
  const Lane lane_;
  const Ticket began_;
  const Recheck* recheck_ = nullptr;
  std::vector<Touch> touches_;
};

JobRunner::JobRunner(Scanner& scanner, const Index& index, AgeLimits& ages, const Source& source,
                     unsigned threads)
    : scanner_(scanner),
      index_(index),
      ages_(ages),
      source_(source),
      crews_{Crew(1, 5ms), Crew(threads, 100ms, Crew::Work::kBulk),
             Crew(threads, 250ms, Crew::Work::kBulk)} {}

void JobRunner::add(Recheck recheck) {
  const MutexLock lock(mutex_);
  const Lane lane = urgent_lane(recheck);
  add_to(lane, std::move(recheck), ++latest_ticket_);
}

void JobRunner::add_routine(Recheck recheck) {
  const MutexLock lock(mutex_);
  add_to(kRoutine, std::move(recheck), ++latest_ticket_);
}

void JobRunner::add_deferred() {
  for (Recheck& recheck : deferred_rules_.take_due()) add(std::move(recheck));
  add_deferred_link_scans(SteadyClock::now());
}

void JobRunner::add_deferred_link_scans(SteadyClock::time_point time) {
  for (const FileIdentity& file : link_throttle_.take_due(time)) {
    const std::vector<NodeId> links = index_.read()->links_to(file);
    for (const NodeId link : links) {
      const auto tree = index_.read();
      if (tree->contains(link)) add(Recheck::of_node(*tree, link, {.is_other_link = true}));
    }
  }
}

void JobRunner::add_to(Lane lane, Recheck recheck, Ticket cause) {
  const bool is_ready = backlogs_[lane].add(std::move(recheck), cause, ++latest_ticket_);
  urgent_directories_ = backlogs_[kNames].size() + backlogs_[kListings].size();
  if (is_ready) crews_[lane].add([this, lane] { run_next(lane); });
}

void JobRunner::run_next(Lane lane) {
  MutexLock lock(mutex_);
  Backlog::Job& job = backlogs_[lane].begin_next();
  lock.unlock();
  Listener(*this, job, lane).run(job.recheck);
  lock.lock();
  const Backlog::Ended ended = backlogs_[lane].end(job);
  urgent_directories_ = backlogs_[kNames].size() + backlogs_[kListings].size();
  if (is_idle()) link_rounds_.clear();
  if (ended.has_successor) crews_[lane].add([this, lane] { run_next(lane); });
  if (ended.was_awaited) job_ended_.notify_all();
}

std::optional<Error> JobRunner::run_now(const Recheck& recheck) {
  const Ticket now = ++latest_ticket_;
  Backlog::Job job({{}, Scope::kNames}, now, now);
  return Listener(*this, job, kNames).run(recheck);
}

std::optional<Recheck> JobRunner::find_doubt(std::string_view directory, std::string_view name) {
  const MutexLock lock(mutex_);
  Hint hint{.is_guess = true};
  bool is_in_doubt = backlogs_[kListings].find(directory) != nullptr;
  each_ancestor(directory, [&](std::string_view above) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Backlog::Entry* entry = backlogs_[kListings].find(above);
    is_in_doubt |= entry != nullptr && entry->has_job(kAnyTicket, Scope::kSubtree);
  });
  bool is_itself_in_doubt = false;
  SteadyClock::time_point apply_rules_before;
  Write rule_write = Write::kNone;
  if (const Backlog::Entry* entry = backlogs_[kNames].find(directory)) {
    for (Backlog::Job* job : {entry->running.get(), entry->waiting.get()}) {
      if (job == nullptr) continue;
      auto& names = job->recheck.names;
      is_itself_in_doubt |= names.contains(std::string(kItself));
      if (scanner_.holds_rules(job->recheck)) {
        is_in_doubt = true;
        apply_rules_before = job->recheck.apply_rules_before;
        rule_write = job->recheck.get_rule_write();
      }
      const auto named = names.find(std::string(name));
      if (named == names.end()) continue;
      is_in_doubt = true;
      // A write should be announced once. The name stays, for others who ask meanwhile.
      if (job == entry->waiting.get()) {
        hint.write = std::exchange(named->second.write, Write::kNone);
      }
    }
  }
  if (!is_in_doubt && !is_itself_in_doubt) return std::nullopt;
  Recheck recheck(std::string(directory), name, hint);
  if (is_itself_in_doubt) recheck.add(kItself, {});
  if (rule_write == Write::kOngoing) recheck.add(kItsRules, {.write = rule_write});
  recheck.apply_rules_before = apply_rules_before;
  return recheck;
}

Backlog::Entry* JobRunner::find_blocker(const Wait& wanted, Ticket ticket,
                                        std::vector<std::pair<std::string, Lane>>& passed_over) {
  const SteadyClock::time_point stuck_since = SteadyClock::now() - kStuckAfter;
  Backlog::Entry* blocker = nullptr;
  Lane lane = kNames;
  const auto consider = [&](const std::string& path, Backlog::Entry& entry) {
    if (!entry.has_job(ticket)) return true;
    const bool outwaits = path == wanted.path ? wanted.outwaits_own : wanted.outwaits_others;
    if (outwaits || !entry.is_silent_since(stuck_since)) {
      blocker = &entry;
    } else {
      passed_over.emplace_back(path, lane);
    }
    return blocker == nullptr;
  };
  // Through a hard link, a name anywhere can matter here.
  backlogs_[lane].each_within("", consider);
  lane = kListings;
  each_ancestor(wanted.path, [&](std::string_view above) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Backlog::Entry* entry = backlogs_[kListings].find(above);
    if (entry != nullptr && entry->has_job(ticket, Scope::kSubtree)) {
      consider(std::string(above), *entry);
    }
  });
  if (blocker == nullptr) backlogs_[lane].each_within(wanted.path, consider);
  lane = kRoutine;
  if (blocker == nullptr && wanted.includes_routine) {
    backlogs_[lane].each_within(wanted.path, consider);
  }
  return blocker;
}

std::vector<std::pair<std::string, JobRunner::Lane>> JobRunner::wait(
    const Wait& wanted, absl::FunctionRef<bool()> has_enough) {
  const Ticket ticket = ++latest_ticket_;
  while (!has_enough()) {
    std::vector<std::pair<std::string, Lane>> passed_over;
    const MutexLock lock(mutex_);
    Backlog::Entry* blocker = find_blocker(wanted, ticket, passed_over);
    if (blocker == nullptr) return passed_over;
    blocker->is_awaited = true;
    job_ended_.wait_for(mutex_, 20ms);
  }
  return {};
}

bool JobRunner::is_stuck_at(std::string_view path) {
  const SteadyClock::time_point since = SteadyClock::now() - kStuckAfter;
  const MutexLock lock(mutex_);
  for (const Lane lane : {kNames, kListings}) {
    const Backlog::Entry* entry = backlogs_[lane].find(path);
    if (entry != nullptr && entry->is_silent_since(since)) return true;
  }
  return false;
}

std::vector<std::string> JobRunner::find_silent(SteadyClock::duration longer_than) {
  const SteadyClock::time_point since = SteadyClock::now() - longer_than;
  std::vector<std::string> silent;
  const MutexLock lock(mutex_);
  for (Backlog& backlog : backlogs_) {
    backlog.each_within("", [&](const std::string& path, Backlog::Entry& entry) {
      if (entry.is_silent_since(since)) silent.push_back(path);
      return true;
    });
  }
  std::ranges::sort(silent);
  silent.erase(std::unique(silent.begin(), silent.end()), silent.end());
  return silent;
}

}  // namespace sievefs
