// Tree: which directories and links show.

#include <algorithm>

#include "sievefs/index/tree.h"

namespace sievefs {

// For a directory or a link. A file's is its verdict.
Tree::Presence Tree::presence_due(Slot slot) const {
  if (kind(slot) == NodeKind::kLink) {
    const auto is_solid = [&](const std::string& path) {
      const NodeId id = find(path);
      return id != kNoNode && (is_directory(id) ? node(id).is_solid : node(id).visible);
    };
    if (!accepted_links_.contains(slot) || !std::ranges::all_of(link(slot).needs, is_solid)) {
      return Presence::kHidden;
    }
    return link(slot).needs_directory ? Presence::kByLinks : Presence::kSolid;
  }
  const Directory& directory = contents(slot);
  const bool is_excluded = directory.rules && !directory.rules->exclusion().empty();
  if (directory.solid_entries > 0 || directory.is_shown_empty ||
      (directory.is_always_shown && !is_excluded) || failure(id_of(slot)).code != 0) {
    return Presence::kSolid;
  }
  return directory.visible_entries > 0 ? Presence::kByLinks : Presence::kHidden;
}

// Also for the directories above it. The links that this concerns are left for settle_links().
void Tree::show(Slot slot, Presence presence, bool moves_mtime) {
  for (; slot != kRootNode;
       slot = node(slot).parent, presence = presence_due(slot), moves_mtime = true) {
    Node& shown = node(slot);
    const int more_visible = int{presence != Presence::kHidden} - int{shown.visible};
    const int more_solid = int{presence == Presence::kSolid} - int{shown.is_solid};
    if (more_visible == 0 && more_solid == 0) return;
    if (more_visible < 0) count_in_totals(slot, -1);
    shown.visible = presence != Presence::kHidden;
    shown.is_solid = presence == Presence::kSolid;
    if (more_visible > 0) count_in_totals(slot, +1);
    if (links_.needs_name(name_of(slot))) {
      links_.find_dependents(path(slot), false, doubtful_links_);
    }

    Directory& above = directories_.at(shown.parent);
    above.visible_entries += more_visible;
    above.solid_entries += more_solid;
    if (more_visible == 0) continue;
    if (is_directory(slot)) above.visible_subdirectories += more_visible;
    ++above.changes;
    if (more_visible < 0) {
      notify(slot, &TreeObserver::name_withdrawn, id_of(shown.parent), name_of(slot));
    }
    notify(shown.parent, &TreeObserver::listing_changed, id_of(shown.parent));
    if (moves_mtime) move_mtime(shown.parent);
    if (more_solid > 0 && node(shown.parent).is_solid) return;
  }
}

void Tree::settle(Slot slot) {
  show(slot, presence_due(slot), true);
  settle_links();
}

void Tree::settle_links() {
  while (!doubtful_links_.empty()) {
    const Slot slot = doubtful_links_.back();
    doubtful_links_.pop_back();
    if (kind(slot) == NodeKind::kLink && contains(id_of(slot))) {
      show(slot, presence_due(slot), true);
    }
  }
}

void Tree::set_own_rules(NodeId directory, OwnRulesPtr rules) {
  Directory& state = directories_.at(slot_of(directory));
  state.has_read_rules = true;
  state.rules.swap(rules);
  if (OwnRules::have_same_effect(state.rules, rules)) return;
  ++rules_version_;
  settle(slot_of(directory));
  notify(directory, &TreeObserver::rules_changed);
}

void Tree::set_shown_empty(NodeId directory, bool is_shown_empty) {
  directories_.at(slot_of(directory)).is_shown_empty = is_shown_empty;
  settle(slot_of(directory));
}

// If nobody has seen its mtime, that can stay the source's.
void Tree::move_mtime(NodeId directory) {
  if (!is_filled_ || !is_shown(directory)) return;
  const Timestamp after = shown_stat(directory).mtime + std::chrono::nanoseconds(1);
  moved_mtimes_[slot_of(directory)] = std::max(Timestamp::now(), after);
  notify(directory, &TreeObserver::attributes_changed, id_of(slot_of(directory)));
}

FileStat Tree::shown_stat(NodeId id) const {
  FileStat shown = stat(id);
  if (const auto moved = is_directory(id) ? moved_mtimes_.find(slot_of(id)) : moved_mtimes_.end();
      moved != moved_mtimes_.end()) {
    shown.mtime = moved->second;
    shown.ctime = std::max(shown.ctime, moved->second);
  }
  return shown;
}

}  // namespace sievefs
