#include "sievefs/update/updater.h"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include <thread>

#include "sievefs/update/doubts.h"
#include "sievefs/update/events.h"

namespace sievefs {
namespace {

// `sync` and `reload` shorten kRuleQuietPeriod to this, which still covers the replacement of a
// file.
constexpr std::chrono::milliseconds kSyncQuietPeriod{20};

}  // namespace

Updater::Updater(Catalog& catalog, WatchTable* watches, Timestamp scanned_at,
                 SteadyClock::duration remote_lifetime)
    : source_(catalog.source),
      index_(catalog.index),
      filter_(catalog.filter),
      watches_(watches),
      remote_lifetime_(remote_lifetime),
      scanner_({.source = catalog.source,
                .filter = catalog.filter,
                .watches = watches,
                .freshness = Freshness::kExact,
                .keep_hard_links = watches != nullptr},
               catalog.index, catalog.scan_threads),
      ages_(catalog.index, catalog.filter.get()->ages(), scanned_at),
      jobs_(scanner_, catalog.index, ages_, catalog.source, catalog.scan_threads) {}

std::optional<std::string> Updater::path_of(NodeId id) const {
  const auto tree = index_.read();
  return tree->contains(id) ? std::optional(tree->path(id)) : std::nullopt;
}

void Updater::recheck(NodeId id) {
  const std::optional<Recheck> place = [&] {
    const auto tree = index_.read();
    return tree->contains(id) ? std::optional(Recheck::of_node(*tree, id)) : std::nullopt;
  }();
  if (place) jobs_.run_now(*place);
}

void Updater::recheck(NodeId directory, std::string_view name) {
  std::optional<std::string> path = path_of(directory);
  if (!path) return;
  if (const auto error = jobs_.run_now({std::move(*path), name, {.is_guess = true}})) {
    throw Error(*error);
  }
}

void Updater::recheck_root() {
  recheck_later("", {});
  wait(kRootNode, Patience::kPassOver, [this] { return !jobs_.find_doubt("", kItself); });
}

void Updater::recheck_later(NodeId id) {
  const auto tree = index_.read();
  if (!tree->contains(id)) return;
  jobs_.add(tree->is_directory(id) ? Recheck(tree->path(id), Scope::kListing)
                                   : Recheck::of_node(*tree, id));
}

void Updater::recheck_later(std::string_view path, Hint hint) {
  if (path.empty()) return jobs_.add({"", kItself});
  const size_t slash = path.rfind('/');
  jobs_.add({std::string(path.substr(0, slash)), path.substr(slash + 1), hint});
}

void Updater::collect_changes(bool with_timers) {
  if (watches_ == nullptr) return;
  // In this order: whoever has taken the changes raised the flag first.
  const SteadyClock::time_point deferred_due = get_next_deferred_due();
  const bool is_timer_due =
      with_timers &&
      ((!ages_.empty() && ages_.time_to_next(source_.now()).count() <= 0) ||
       (deferred_due != SteadyClock::time_point::max() && deferred_due <= SteadyClock::now()));
  if (!is_timer_due && !has_events(*watches_) && !is_collecting_) return;
  const uint64_t begun_earlier = collections_begun_;
  const MutexLock lock(collecting_mutex_);
  // One that began meanwhile has taken all that came before this call. Without this, in a flood
  // each caller in the queue would take a further batch.
  if (!is_timer_due && collections_begun_ != begun_earlier) return;
  ++collections_begun_;
  is_collecting_ = true;
  const absl::Cleanup done = [this] { is_collecting_ = false; };

  EventBatch batch = take_events(*watches_, index_);
  if (batch.has_untraced_write) has_untraced_write_ = true;
  if (batch.overflowed) {
    if (overflows_++ == 0) {
      spdlog::warn(
          "the event queue overflowed; raise fs.inotify.max_queued_events to save rescans");
    }
    jobs_.add({"", Scope::kSubtree});
  }
  for (Recheck& recheck : batch.rechecks) {
    if (scanner_.holds_rules(recheck)) jobs_.deferred_rules().record_events(recheck);
    jobs_.add(std::move(recheck));
  }
  if (!with_timers) return;
  jobs_.add_deferred();
  for (Recheck& recheck : ages_.take_due(source_.now())) jobs_.add(std::move(recheck));
}

void Updater::apply_hard_link_changes() {
  {
    const MutexLock lock(collecting_mutex_);
    jobs_.add_deferred_link_scans(SteadyClock::time_point::max());
  }
  catch_up_below(kRootNode, Patience::kWaitForAnything);
}

void Updater::apply_rule_events(bool includes_remote) {
  if (const FilterPtr filter = filter_.get();
      !filter->obeys_gitignore() && filter->markers().empty()) {
    return;
  }
  if (includes_remote && source_.has_remote_parts()) list_old_directories();
  catch_up_below(kRootNode, Patience::kPassOver);
}

void Updater::synchronize() {
  collect_changes();
  const SteadyClock::time_point requested_at = SteadyClock::now();
  rescan(Patience::kWaitForAnything);
  apply_deferred_rules(requested_at);
}

// A directory with rule events after `requested_at` keeps its usual quiet period.
void Updater::apply_deferred_rules(SteadyClock::time_point requested_at) {
  if (jobs_.deferred_rules().get_next_due() != SteadyClock::time_point::max()) {
    std::this_thread::sleep_until(requested_at + kSyncQuietPeriod);
  }
  collect_changes();
  {
    const MutexLock lock(collecting_mutex_);
    for (Recheck& recheck : jobs_.deferred_rules().take_unchanged_since(requested_at)) {
      jobs_.add(std::move(recheck));
    }
  }
  catch_up_below(kRootNode, Patience::kWaitForAnything);
}

// Looking again is quicker than waiting for a job, which may have many more names to get through.
void Updater::catch_up_path(NodeId id, std::string_view name) {
  collect_changes();
  if (jobs_.is_idle()) return;
  std::optional<std::string> whole = path_of(id);
  if (!whole) return;
  if (!name.empty()) (*whole += '/') += name;
  const std::string_view path = *whole;
  for (size_t slash = 0; slash < path.size();) {
    const size_t end = std::min(path.find('/', slash + 1), path.size());
    const std::string_view step = path.substr(slash + 1, end - slash - 1);
    if (const auto doubt = jobs_.find_doubt(path.substr(0, slash), step)) {
      if (const auto error = jobs_.run_now(*doubt)) throw Error(*error);
    }
    slash = end;
  }
}

void Updater::wait(NodeId directory, Patience patience, absl::FunctionRef<bool()> has_enough) {
  collect_changes();
  const std::optional<std::string> path = jobs_.is_idle() ? std::nullopt : path_of(directory);
  if (!path) return;
  const JobRunner::Wait wanted{.path = *path,
                               .outwaits_own = patience != Patience::kPassOver,
                               .outwaits_others = patience == Patience::kWaitForAnything};
  for (const auto& [stuck, lane] : jobs_.wait(wanted, has_enough)) {
    const auto tree = index_.write();
    const NodeId id = tree->find(stuck);
    if (lane == JobRunner::kListings && id != kNoNode && tree->is_directory(id) &&
        !tree->is_visible(id)) {
      tree->set_failure(id, {ETIMEDOUT, false});
    }
  }
}

// A link here can depend on a change anywhere.
void Updater::wait_with_links(NodeId directory, Patience patience,
                              absl::FunctionRef<bool()> has_enough) {
  wait(directory, patience, has_enough);
  if (directory == kRootNode || jobs_.is_idle()) return;
  if (const bool has_links = index_.read()->has_dependent_links(); has_links) {
    wait(kRootNode, Patience::kPassOver, has_enough);
  }
}

void Updater::catch_up_below(NodeId directory, Patience patience) {
  wait_with_links(directory, patience, [] { return false; });
}

void Updater::catch_up_hidden(NodeId directory) {
  wait_with_links(directory, Patience::kPassOver, [&] {
    const auto tree = index_.read();
    return !tree->contains(directory) || tree->is_visible(directory);
  });
}

void Updater::list_soon(NodeId directory, bool is_exact) {
  std::optional<std::string> path = path_of(directory);
  if (!path) return;
  Recheck listing(std::move(*path), Scope::kListing);
  listing.is_exact = is_exact;
  jobs_.add(std::move(listing));
}

// These listings accept the attributes that the source has cached, as any program's would. What one
// round finds can put other directories in doubt.
void Updater::make_up_for_events(NodeId id, Patience patience) {
  if (const WatchHealth now = health(); now.unwatched == 0 && now.remote == 0) return;
  const SteadyClock::time_point since = SteadyClock::now() - remote_lifetime_;
  make_up_for_rule_events(id);
  const bool can_hide = !filter_.get()->shows_all_directories();
  for (absl::flat_hash_set<NodeId> listed;; catch_up_below(id, patience)) {
    const size_t before = listed.size();
    for (const NodeId directory :
         find_doubtful_directories(index_, *watches_, id, since, can_hide)) {
      if (listed.insert(directory).second) list_soon(directory, false);
    }
    if (listed.size() == before) return;
  }
}

void Updater::make_up_for_rule_events(NodeId directory) {
  if (!source_.has_remote_parts()) return;
  if (const FilterPtr filter = filter_.get();
      !filter->obeys_gitignore() && filter->markers().empty()) {
    return;
  }
  std::vector<NodeId> old;
  if (const auto tree = index_.read(); tree->contains(directory)) {
    for (NodeId id = directory;; id = tree->parent(id)) {
      if (time_left_of_listing(id) == SteadyClock::duration()) old.push_back(id);
      if (id == kRootNode) break;
    }
  }
  for (const NodeId id : old) list_soon(id, false);
  if (!old.empty()) catch_up_below(old.back(), Patience::kPassOver);
}

void Updater::list_old_directories() {
  if (watches_ == nullptr) return;
  if (const uint64_t count = changed_member_count_; count != changed_member_count_at_rescan_) {
    rescan(Patience::kWaitForAnything);
    changed_member_count_at_rescan_ = count;
  }
  const SteadyClock::time_point since = SteadyClock::now() - remote_lifetime_;
  for (const NodeId id : watches_->find_listed_for_plans_before(since)) list_soon(id, true);
}

std::optional<SteadyClock::duration> Updater::time_left_of_listing(NodeId directory) const {
  if (watches_ == nullptr || !source_.has_remote_parts()) return std::nullopt;
  const std::optional<RemoteListing> listing = watches_->remote_listing(directory);
  if (!listing) return std::nullopt;
  if (listing->began == SteadyClock::time_point()) return SteadyClock::duration();
  return std::max(listing->began + remote_lifetime_ - SteadyClock::now(), SteadyClock::duration());
}

void Updater::rescan(Patience patience) {
  const bool is_thorough = patience == Patience::kWaitForAnything;
  collect_changes(is_thorough);
  has_untraced_write_ = false;
  Recheck everything("", Scope::kSubtree);
  everything.is_exact = is_thorough;
  everything.spares_remote = !is_thorough;
  jobs_.add_routine(std::move(everything));
  jobs_.wait({"", true, is_thorough, is_thorough}, [] { return false; });
  ++rescans_;
}

void Updater::apply_new_rules(std::vector<Age> ages) {
  if (!ages.empty()) index_.write()->begin_indexing_mtimes();
  ages_.set(std::move(ages), source_.now());
  collect_changes();
  const SteadyClock::time_point requested_at = SteadyClock::now();
  Recheck everything("", Scope::kSubtree);
  everything.has_new_rules = true;
  jobs_.add(std::move(everything));
  catch_up_below(kRootNode, Patience::kWaitForAnything);
  apply_deferred_rules(requested_at);
}

bool Updater::lacks_events(NodeId directory) const {
  return watches_ != nullptr && (watches_->is_unwatched(directory) || is_remote(directory));
}

std::vector<std::string> Updater::find_stuck() { return jobs_.find_silent(10 * kStuckAfter); }

}  // namespace sievefs
