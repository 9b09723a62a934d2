#include "sievefs/index/look.h"

#include <absl/cleanup/cleanup.h>
#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "sievefs/base/escape.h"
#include "sievefs/base/parallel.h"

namespace sievefs {
namespace {

// A request takes the lock many times. Without a rest it would wait out a step for each of them.
constexpr std::chrono::microseconds kRestBetweenReaps{100};

// Below this length, resolving a path costs less than the other work on its directory.
constexpr size_t kMinDeepPathBytes = 128;

}  // namespace

std::optional<Error> Scanner::Look::run() {
  try {
    if (recheck_.spares_remote && context_.watches != nullptr && context_.watches->is_remote(id_)) {
      pass_through();
    } else if (!rules_.filter->reads_below(recheck_.path)) {
      look_from_outside();
    } else if (!read_directory()) {
      note_missing();
    }
  } catch (const Error& error) {
    // This is what listing a directory gives if it has been deleted since it was opened.
    error.code() == ENOENT ? note_missing() : note_failure(error.code());
  } catch (const std::bad_alloc&) {
    note_failure(ENOMEM);
  }
  // Dropping a directory takes many times as long as other changes do, so the steps are smaller.
  while (has_removed_directory_ && index_.write()->reap(kNodesPerLock / 16)) {
    std::this_thread::sleep_for(kRestBetweenReaps);
  }
  return failed_guess_;
}

// A local disk may be mounted further down.
void Scanner::Look::pass_through() {
  const auto tree = index_.read();
  if (!tree->contains(id_)) return;
  tree->each_child_after(id_, 0, [&](NodeId child) {
    if (tree->is_directory(child)) follow_directory(tree->name(child), {}, false, false);
    return true;
  });
}

std::optional<OpenFile> Scanner::Look::open_directory() const {
  const Freshness freshness = scope_ == Scope::kNames ? Freshness::kUsual : context_.freshness;
  const auto is_current = [&](const ScanParent& parent) {
    const auto tree = index_.read();
    return tree->contains(parent.id) &&
           tree->stat(parent.id).identity == parent.directory->stat.identity;
  };
  if (recheck_.parent && is_current(*recheck_.parent)) {
    try {
      const std::string name = recheck_.path.substr(recheck_.path.rfind('/') + 1);
      auto opened =
          context_.source.open_subdirectory(recheck_.parent->directory->file, name, freshness);
      if (opened) return opened;
    } catch (const Error&) {
      // Opening by path retries without O_NOATIME, and reports any other error.
    }
  }
  return context_.source.open_directory(recheck_.path, freshness);
}

// False if the directory is missing.
bool Scanner::Look::read_directory() {
  WatchHooks* const watches = context_.watches;
  const SteadyClock::time_point began = SteadyClock::now();
  if (watches != nullptr && id_ == kRootNode &&
      (scope_ != Scope::kNames || recheck_.names.contains(std::string(kItself)))) {
    watches->forget_link(kSourcePlace);
    context_.source.trace_root(
        [&](const SourceFile& directory, std::string_view name, bool /*is_last*/) {
          watches->watch_for_link(kSourcePlace, directory, name, false);
        });
  }
  std::optional<OpenFile> opened = open_directory();
  if (!opened) return false;
  const auto directory = std::make_shared<OpenFile>(std::move(*opened));
  const bool has_new_watch = watches != nullptr && watches->watch_directory(id_, *directory);
  if (has_new_watch) directory->stat = directory->file.stat(Freshness::kUsual);
  if (!apply_own_attributes(directory->stat, has_new_watch)) {
    if (watches != nullptr) watches->forget_directory(id_);
  } else if (recheck_.scope == Scope::kNames) {
    read_names(*directory);
  } else {
    read_listing(directory);
    if (watches != nullptr) watches->note_listing(id_, began, directory->stat, recheck_.is_exact);
  }
  return true;
}

// Also widens the look, if changes may have gone unseen. False if the node is gone.
bool Scanner::Look::apply_own_attributes(const FileStat& stat, bool has_new_watch) {
  const auto tree = index_.write();
  if (!tree->contains(id_)) return false;
  was_empty_ = tree->is_empty(id_);
  known_rules_ = {tree->own_rules(id_), !tree->has_read_rules(id_), recheck_.get_rule_write()};
  Scope needed = has_new_watch ? Scope::kListing : Scope::kNames;
  // A look that failed here may have been on its way down.
  if (tree->stat(id_).identity != stat.identity || tree->failure(id_).code != 0) {
    needed = Scope::kSubtree;
  }
  if (recheck_.scope != Scope::kNames) {
    scope_ = std::max(scope_, needed);
  } else if (needed != Scope::kNames) {
    listener_.follow_up({recheck_.path, needed}, true);
  }
  if (!turn_.is_overtaken_at(kItself)) tree->set_directory_stat(id_, stat);
  turn_.note_name(kItself);
  return true;
}

std::vector<Scanner::Look::Examined> Scanner::Look::examine_names(const OpenFile& directory) {
  std::vector<Examined> entries;
  Examiner examiner(context_, rules_, id_, directory);
  for (const auto& [name, hint] : recheck_.names) {
    if (name == kItself || name == kItsRules) continue;
    entries.push_back({name, examiner.examine({name, DT_UNKNOWN}), hint});
    listener_.examined(1, {});
  }
  const auto is_new = [&](const Examined& entry) {
    if (!entry.found || entry.found->error != 0) return false;
    const auto tree = index_.read();
    return tree->contains(id_) && tree->find(id_, entry.name) == kNoNode;
  };
  // A source that ignores case finds "PRIVATE" for "private". Only the listing knows the spelling.
  if (std::ranges::any_of(entries, is_new) && examiner.finds_unlisted_names()) {
    const Listing listing(directory.file);
    bool has_event_under_other_spelling = false;
    for (Examined& entry : entries) {
      if (!entry.found || listing.contains(entry.name)) continue;
      entry.found.reset();
      has_event_under_other_spelling |= !entry.hint.is_guess;
    }
    if (has_event_under_other_spelling) listener_.follow_up({recheck_.path, Scope::kListing}, true);
    remove_unlisted(&listing);  // The name may be a new spelling of one that is known.
  }
  return entries;
}

void Scanner::Look::read_names(const OpenFile& directory) {
  if (!read_rules(directory, nullptr)) return;
  const std::vector<Examined> entries = examine_names(directory);
  const auto exists = [](const Examined& entry) { return entry.found.has_value(); };
  const bool is_shown_empty =
      std::ranges::none_of(entries, exists) && shows_empty(directory, nullptr);
  // In this order, a directory that stays in the view is not hidden for a moment.
  if (is_shown_empty) set_shown_empty(*index_.write(), true);
  apply(entries);
  if (!is_shown_empty) set_shown_empty(*index_.write(), false);
}

void Scanner::Look::read_listing(const std::shared_ptr<const OpenFile>& shared_directory) {
  const OpenFile& directory = *shared_directory;
  // A remote source keeps many threads busy even in a small directory.
  const bool is_remote =
      context_.source.traits(directory.file, directory.stat.identity.device).is_remote;
  const size_t entries_per_thread = is_remote ? 128 : 2048;
  constexpr size_t kEntriesPerRun = 32768;
  ++scanner_.listings_under_way_;
  const absl::Cleanup done = [this] { --scanner_.listings_under_way_; };
  // Looking at rejected names is worth it only for a directory that has just arrived.
  context_.keep_hard_links &= was_empty_;

  const Listing listing(directory.file);
  context_.source.note_listing(directory, listing);
  const bool is_excluded = !read_rules(directory, &listing);
  const bool is_shown_empty = !is_excluded && shows_empty(directory, &listing);
  if (is_shown_empty) set_shown_empty(*index_.write(), true);
  // With several subdirectories, the scans that wait would hold one descriptor for each level.
  if (recheck_.path.size() >= kMinDeepPathBytes &&
      std::ranges::count(listing.entries(), DT_DIR, &Listing::Entry::type) == 1) {
    subdirectory_parent_ =
        std::make_shared<ScanParent>(id_, shared_directory, rules_.of_git, rules_version_);
  }
  std::vector<Examined> entries;
  for (std::span rest(listing.entries()); !is_excluded && !rest.empty();
       rest = rest.subspan(entries.size())) {
    entries.resize(std::min(rest.size(), kEntriesPerRun));
    const auto examine = [&](size_t begin, size_t end) {
      Examiner examiner(context_, rules_, id_, directory);
      for (size_t i = begin; i < end; ++i) {
        entries[i] = {rest[i].name, examiner.examine(rest[i]), {}};
      }
      listener_.examined(end - begin, examiner.summary());
    };
    const unsigned share = scanner_.threads_ / scanner_.listings_under_way_;
    parallel_for(entries.size(), entries_per_thread, examine, std::max(share, 1U));
    context_.spare_names != nullptr ? apply(set_aside_names(entries)) : apply(entries);
  }
  if (!was_empty_) remove_unlisted(&listing);
  const auto tree = index_.write();
  if (!is_shown_empty) set_shown_empty(*tree, false);
  turn_.note_listing_ended();
  if (!tree->contains(id_)) return;
  tree->mark_validated(id_);
  if (!turn_.has_later_failure()) tree->set_failure(id_, {});
}

// Gives those that must still go into the tree.
std::vector<Scanner::Look::Examined> Scanner::Look::set_aside_names(
    std::span<const Examined> entries) const {
  std::vector<Examined> rest;
  std::string names;
  bool has_file = false;
  for (const Examined& entry : entries) {
    if (!entry.found) continue;
    const Finding& found = *entry.found;
    if (found.stat.is_file() && found.accepted && found.error == 0 &&
        std::exchange(has_file, true)) {
      names.append(entry.name) += '\0';
    } else {
      rest.push_back(entry);
    }
  }
  context_.spare_names->add(recheck_.path, names);
  return rest;
}

// With the tree locked.
bool Scanner::Look::defers_to_later_look(std::string_view name) {
  if (turn_.is_overtaken_at(name)) return true;
  if (recheck_.scope == Scope::kNames) {
    turn_.note_name(name);
    return false;
  }
  turn_.note_listing_begun();
  if (!turn_.is_overtaken_somewhere()) return false;
  // Which of the two listings has the newer word on this name is not known.
  listener_.follow_up({recheck_.path, name}, true);
  return true;
}

void Scanner::Look::apply(std::span<const Examined> entries) {
  while (!entries.empty()) {
    const auto step = entries.first(std::min(entries.size(), kNodesPerLock));
    entries = entries.subspan(step.size());
    const auto tree = index_.write();
    if (!tree->contains(id_)) return;
    const bool is_filling = was_empty_ && recheck_.scope != Scope::kNames;
    const uint32_t version = tree->listing_version(id_);
    std::vector<NodeId> gone;
    for (const Examined& entry : step) {
      const NodeId old = is_filling ? kNoNode : tree->find(id_, entry.name);
      if (entry.found && !closes_loop(*tree, id_, *entry.found)) {
        put(*tree, entry, old);
        continue;
      }
      if (entry.found) listener_.examined(0, {.symlinks_skipped = 1});
      if (recheck_.scope != Scope::kNames &&
          (old == kNoNode || !(tree->is_visible(old) || tree->kind(old) != NodeKind::kFile ||
                               tree->failure(old).code != 0))) {
        continue;  // A listing passes over the hard links of rejected name that events brought in.
      }
      if (!defers_to_later_look(entry.name) && old != kNoNode) gone.push_back(old);
    }
    // Last, or renaming a directory's only file would hide the directory for a moment.
    for (const NodeId id : gone) remove(*tree, id);
    if (has_new_rules_ && tree->listing_version(id_) != version) tree->move_mtime(id_);
  }
}

void Scanner::Look::put(Tree& tree, const Examined& entry, NodeId old) {
  const Finding& found = *entry.found;
  if (found.error != 0 && old == kNoNode && recheck_.scope == Scope::kNames) {
    // Only a listing can show that there is such an entry.
    if (!entry.hint.is_guess) return listener_.follow_up({recheck_.path, Scope::kListing}, true);
    if (!found.accepted) return;  // The error would give away a name that is rejected.
    failed_guess_.emplace(found.error, "cannot examine '." +
                                           printable(recheck_.path + '/' + entry.name.data()) +
                                           "': " + describe_errno(found.error));
    return;
  }
  const std::optional<Finding> known =
      old == kNoNode ? std::nullopt : std::optional(tree.finding(old));
  const bool has_changed = known != found || tree.failure(old).code != 0;
  const bool defers =
      (has_changed || recheck_.scope == Scope::kNames) && defers_to_later_look(entry.name);
  NodeId id = old;
  if (!defers) {
    has_removed_directory_ |= known && known->stat.is_directory() && !found.stat.is_directory();
    has_removed_directory_ |= known && known->is_followed != found.is_followed;
    id = tree.put(id_, entry.name, found, entry.hint.write);
  } else if (known && entry.hint.write != Write::kNone && known->stat.is_file()) {
    tree.put(id_, entry.name, *known, entry.hint.write);  // The later look did not know of it.
  }
  if (found.error != 0) return;
  if (found.stat.is_directory()) {
    const bool is_another = !known || id != old || known->stat.identity != found.stat.identity;
    follow_directory(entry.name, entry.hint, is_another, has_changed);
    return;
  }
  if (entry.hint.is_other_link || !(has_changed || recheck_.scope == Scope::kNames)) return;
  if (found.stat.links > 1) listener_.hard_link_touched(found.stat, entry.hint.write);
  if (known && known->stat.links > 1 && (id != old || found.stat.links < 2)) {
    listener_.hard_link_lost(known->stat.identity);
  }
}

void Scanner::Look::follow_directory(std::string_view name, const Hint& hint, bool is_another,
                                     bool has_changed) {
  const bool goes_below = is_another || hint.was_missing || scope_ == Scope::kSubtree;
  if (!goes_below && !has_changed) return;
  Recheck next(recheck_.path + '/' + name.data(), goes_below ? Scope::kSubtree : Scope::kNames);
  next.is_exact = recheck_.is_exact;
  next.was_missing = hint.was_missing;
  next.has_new_rules = has_new_rules_;
  next.parent = std::move(subdirectory_parent_);
  next.spares_remote = recheck_.spares_remote && !is_another && !has_new_rules_;
  listener_.follow_up(std::move(next), is_another || recheck_.scope != Scope::kSubtree);
}

void Scanner::Look::remove(Tree& tree, NodeId id) {
  has_removed_directory_ |= tree.is_directory(id);
  if (const FileStat last = tree.stat(id); last.is_file() && last.links > 1) {
    listener_.hard_link_lost(last.identity);
  }
  tree.remove(id);
}

// Without a listing, removes every child.
void Scanner::Look::remove_unlisted(const Listing* listing) {
  std::string last_name;
  do {
    const auto tree = index_.write();
    if (!tree->contains(id_)) return;
    std::vector<NodeId> gone;
    size_t seen = 0;
    tree->each_child_by_name(id_, std::exchange(last_name, {}), [&](NodeId child) {
      const std::string_view name = tree->name(child);
      if (listing == nullptr || !(listing->contains(name) || defers_to_later_look(name))) {
        gone.push_back(child);
      }
      if (++seen == kNodesPerLock) last_name = name;
      return last_name.empty();
    });
    for (const NodeId id : gone) remove(*tree, id);
  } while (!last_name.empty());
}

void Scanner::Look::note_missing() {
  if (id_ == kRootNode) {
    // The error comes first, so that the view is never falsely empty.
    note_failure(ESTALE);
    return remove_unlisted(nullptr);
  }
  const auto tree = index_.write();
  if (!tree->contains(id_)) return;
  if (recheck_.was_missing) return remove(*tree, id_);
  // Its parent's look will tell: the whole source could be gone, or it could be back by then.
  listener_.follow_up(Recheck::of_node(*tree, id_, {.was_missing = true}), true);
}

void Scanner::Look::note_failure(int error) {
  const auto tree = index_.write();
  turn_.note_failure();
  if (tree->contains(id_)) {
    tree->set_failure(id_, {error, tree->failure(id_).hides_attributes, is_reading_rules_});
  }
}

}  // namespace sievefs
