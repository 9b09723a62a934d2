// Scanner::Look: what decides about the directory as a whole.

#include "sievefs/base/error.h"
#include "sievefs/index/look.h"

namespace sievefs {
namespace {

constexpr ReasonId kExcludedFromWithin = UINT32_MAX - 2;

}  // namespace

// Every look reads the directory's own rules, so none goes by older ones than the entries that it
// sees. False if they exclude all of it, which is then gone.
bool Scanner::Look::read_rules(const OpenFile& directory, const Listing* listing) {
  const PathFilter& filter = *rules_.filter;
  if (!known_rules_.rules && !filter.obeys_gitignore() && filter.markers().empty()) return true;

  const Place place{id_, kItsRules};
  if (context_.watches != nullptr) context_.watches->forget_link(place);
  const auto watch = [&](const SourceFile& holder, std::string_view name, bool is_last) {
    if (context_.watches != nullptr) context_.watches->watch_for_link(place, holder, name, is_last);
  };
  const auto may_hold = [&](std::string_view name) {
    return listing == nullptr || listing->contains(name);
  };
  is_reading_rules_ = filter.obeys_gitignore();
  const OwnRules::Observation observation =
      read_rule_files(context_.source, filter, directory, may_hold, watch, known_rules_);
  is_reading_rules_ = false;

  OwnRulesPtr own;
  {
    const auto tree = index_.write();
    if (!tree->contains(id_)) return false;
    if (filter.obeys_gitignore()) {
      const ScanParent* parent = recheck_.parent.get();
      const bool is_current = parent != nullptr && parent->id == tree->parent(id_) &&
                              parent->rules_version == tree->rules_version();
      rules_.of_git = is_current ? parent->rules : tree->get_inherited_rules(id_);
    }
    own = store_rules(*tree, observation, listing != nullptr);
    if (filter.obeys_gitignore()) {
      rules_.of_git.descend(own, recheck_.path.size());
      // If store_rules() has discarded `own`, the subdirectory must take its rules from the tree.
      if (own == tree->own_rules(id_)) rules_version_ = tree->rules_version();
    }
  }
  if (!own || own->exclusion().empty()) return true;
  listener_.examined(0,
                     {.rejections = {{kExcludedFromWithin, {1, recheck_.path, own->exclusion()}}}});
  set_shown_empty(*index_.write(), false);
  remove_unlisted(nullptr);
  return false;
}

// Returns the rules for this scan. They go into the tree unless a scan that began later has read
// different files.
OwnRulesPtr Scanner::Look::store_rules(Tree& tree, const OwnRules::Observation& observation,
                                       bool is_listing) {
  const OwnRulesPtr known = tree.own_rules(id_);
  OwnRulesPtr own = OwnRules::update(known, observation, recheck_.apply_rules_before);
  const bool is_stale =
      tree.has_read_rules(id_) && turn_.is_overtaken_at(kItsRules) &&
      (known ? known->latest()->content() : RuleFiles{}) != observation.snapshot->content();
  if (!is_stale) {
    turn_.note_name(kItsRules);
    // Unless this is the first scan of the directory, its entries were filtered by other rules.
    if (!OwnRules::have_same_effect(known, own) &&
        (known || !was_empty_ || !is_listing || turn_.is_overtaken_at(kItself))) {
      Recheck below(recheck_.path, Scope::kSubtree);
      below.has_new_rules = has_new_rules_ = true;
      listener_.follow_up(std::move(below), true);
    }
    tree.set_own_rules(id_, own);
  }
  if (own && own->has_deferred_change()) {
    listener_.rules_deferred(own->changed_at() + kRuleQuietPeriod);
  }
  return own;
}

bool Scanner::Look::could_show_empty() const {
  const PathFilter& filter = *rules_.filter;
  return id_ != kRootNode && !filter.shows_all_directories() && filter.could_accept(recheck_.path);
}

// An empty directory is judged as an empty file would be.
bool Scanner::Look::shows_empty(const OpenFile& directory, const Listing* listing) const {
  if ((listing != nullptr && !listing->is_bare()) || !could_show_empty()) return false;
  const PathFilter& filter = *rules_.filter;
  const auto facts = [&] { return FileFacts{0, directory.stat.mtime}; };
  if (!filter.judge_file(recheck_.path, facts, context_.source.now()).accepted) return false;
  if (const auto tree = index_.read(); filter.obeys_gitignore() && tree->contains(id_)) {
    const DirectoryRules rules = tree->get_inherited_rules(id_);
    const IgnoreList::Line* line = rules.match(recheck_.path, false);
    if (line != nullptr && !line->is_negated) return false;
  }
  return listing != nullptr || Listing::is_bare(directory.file.reopen());
}

void Scanner::Look::set_shown_empty(Tree& tree, bool is_shown_empty) {
  constexpr std::string_view kEmptiness = "/";  // It takes its turn like a name.
  if (!tree.contains(id_) || turn_.is_overtaken_at(kEmptiness)) return;
  turn_.note_name(kEmptiness);
  tree.set_shown_empty(id_, is_shown_empty);
}

// Nothing below it can be shown. All that can matter is whether it is empty, and one that cannot be
// read is taken not to be.
void Scanner::Look::look_from_outside() {
  bool is_shown_empty = false;
  try {
    const auto directory = could_show_empty()
                               ? context_.source.open_directory(recheck_.path, context_.freshness)
                               : std::nullopt;
    if (directory && context_.watches != nullptr) {
      context_.watches->watch_directory(id_, *directory);
    }
    if (directory) is_shown_empty = shows_empty(*directory, nullptr);
    if (const auto tree = index_.write();
        directory && tree->contains(id_) && !turn_.is_overtaken_at(kItself)) {
      tree->set_directory_stat(id_, directory->stat);
    }
  } catch (const Error& error) {
    if (error.code() != EACCES && error.code() != ENOENT) throw;
  }
  set_shown_empty(*index_.write(), is_shown_empty);
  remove_unlisted(nullptr);
  const auto tree = index_.write();
  turn_.note_name(kItself);
  turn_.note_listing_ended();
  if (!tree->contains(id_)) {
    if (context_.watches != nullptr) context_.watches->forget_directory(id_);
  } else if (tree->failure(id_).hides_attributes) {
    listener_.follow_up(Recheck::of_node(*tree, id_), true);
  } else {
    tree->set_failure(id_, {});
  }
}

}  // namespace sievefs
