#include "sievefs/index/explain.h"

#include <dirent.h>
#include <fmt/core.h>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/index/rule_reader.h"

namespace sievefs {
namespace {

Explanation hidden(std::string reason) { return {false, {}, std::move(reason)}; }

std::string quoted(std::string_view path) { return fmt::format("'.{}'", printable(path)); }

// For an entry that no rule was asked about.
const char* describe_skipped(const std::optional<FileStat>& stat, bool follows_links) {
  if (!stat) return "is not in the source";
  if (!stat->is_symlink()) return "is a device, a socket or a FIFO";
  return follows_links ? "is a symlink that dangles, loops or leads to a special file"
                       : "is a symlink, which --skip-links hides";
}

// Builds a tree of its own, of just what the verdict on one path depends on.
class Explainer {
 public:
  explicit Explainer(const Catalog& catalog)
      : source_(catalog.source),
        catalog_index_(catalog.index),
        filter_(catalog.filter.get()),
        fixed_(filter_),
        scanner_({source_, fixed_}, index_, catalog.scan_threads) {}

  Explanation explain(const std::string& path) {
    Explanation explanation = descend(path);
    if (!explanation.visible) return explanation;
    settle_links();
    const auto tree = index_.read();
    const NodeId id = tree->find(path);
    if (id != kNoNode && tree->is_visible(id)) {
      return tree->is_directory(id) ? describe_directory(*tree, id) : explanation;
    }
    if (id == kNoNode || tree->kind(id) != NodeKind::kLink) {
      return hidden("nothing below it is accepted; --keep-empty-dirs would show it");
    }
    const std::vector<std::string>& needs = tree->link(id).needs;
    const auto need = std::find_if(needs.begin(), needs.end() - 1, [&](const std::string& one) {
      return tree->find(one) == kNoNode || !tree->is_visible(tree->find(one));
    });
    return hidden(
        fmt::format("it leads to {}, which is hidden; --follow would show a copy", quoted(*need)));
  }

 private:
  // In a mount, the rules whose removal is deferred stay in force.
  OwnRulesPtr read_own_rules(const OpenFile& directory) const {
    KnownRules known;
    {
      const auto tree = catalog_index_.read();
      const NodeId id = tree->find(directory.file.path());
      if (id != kNoNode && tree->is_directory(id)) {
        known = {tree->own_rules(id), !tree->has_read_rules(id)};
      }
    }
    const auto may_hold = [](std::string_view /*name*/) { return true; };
    return OwnRules::update(
        known.rules, read_rule_files(source_, *filter_, directory, may_hold, trace_nothing, known),
        SteadyClock::now() - kRuleQuietPeriod);
  }

  // Puts the path in the tree, with all below it, or says why it does not belong there.
  Explanation descend(const std::string& path) {
    NodeId at = kRootNode;
    for (std::string here;;) {
      const auto directory = source_.open_directory(here, Freshness::kUsual);
      if (!directory) return hidden(quoted(here) + " is not in the source");
      index_.write()->set_directory_stat(at, directory->stat);
      const OwnRulesPtr own = read_own_rules(*directory);
      if (own && !own->exclusion().empty()) {
        return hidden((here == path ? "" : "below " + quoted(here) + ": ") + own->exclusion());
      }
      index_.write()->set_own_rules(at, own);
      if (here == path) break;
      here = path.substr(0, path.find('/', here.size() + 1));
      if (auto ending = step(*directory, at, here, here == path)) return *ending;
      if (here == path && !filter_->reads_below(here)) break;
    }
    scanner_.scan(path);
    return {true, {}, {}};
  }

  // Moves `at` on to a directory, or ends the descent.
  std::optional<Explanation> step(const OpenFile& directory, NodeId& at, const std::string& path,
                                  bool is_last) {
    const std::string name = path.substr(path.rfind('/') + 1);
    const std::string subject = is_last ? "it" : quoted(path);
    const auto entry = source_.stat_entry(directory.file, name.c_str(), false, Freshness::kUsual);
    const OwnRulesPtr own = index_.read()->own_rules(at);
    Examiner::Rules rules{filter_, index_.read()->get_inherited_rules(at)};
    rules.of_git.descend(own, path.rfind('/'));
    Examiner examiner({source_, fixed_}, rules, at, directory);
    if (entry && examiner.finds_unlisted_names() && !Listing(directory.file).contains(name)) {
      return hidden(subject + " is spelled otherwise in the source");
    }
    if (entry && entry->is_symlink() && !is_last && !source_.follows_links() &&
        !filter_->skips_links()) {
      return hidden(subject + " is a symlink; ask about that, or about the path that it leads to");
    }
    const std::optional<Finding> found = examiner.examine({name, DT_UNKNOWN});
    if (found && found->error != 0) {
      return hidden(fmt::format("{} cannot be read: {}", subject, describe_errno(found->error)));
    }
    if (const auto& rejections = examiner.summary().rejections; !rejections.empty()) {
      return hidden((is_last ? "" : "below " + subject + ": ") + rejections.begin()->second.reason);
    }
    if (!found || closes_loop(*index_.read(), at, *found) ||
        (found->link && source_.follows_links())) {
      return hidden(subject + ' ' + describe_skipped(entry, source_.follows_links()));
    }
    if (!is_last && !found->stat.is_directory()) return hidden(subject + " is not a directory");
    if (found->link && found->link->exposes_source) {
      return hidden(
          "it leads round the view to a directory in or above the source; make it relative");
    }
    at = index_.write()->put(at, name, *found);
    if (found->stat.is_directory()) return std::nullopt;
    std::string reason = filter_->describe(examiner.verdict(), path, false);
    if (const IgnoreList::Line* line = rules.of_git.match(path, false)) {
      reason += "; kept by " + line->description;
    }
    return Explanation{true, found->pool, reason};
  }

  // Brings in what the links in the tree depend on.
  void settle_links() {
    for (absl::flat_hash_set<std::string> tried;;) {
      std::vector<std::string> needs;
      index_.read()->each_link([&](NodeId /*id*/, const Link& link) {
        for (const std::string& need : link.needs) {
          if (!need.empty() && tried.insert(need).second) needs.push_back(need);
        }
      });
      if (needs.empty()) return;
      for (const std::string& need : needs) descend(need);
    }
  }

  static uint64_t count_files(const Tree& tree, NodeId directory) {
    uint64_t count = 0;
    for (std::vector<NodeId> rest{directory}; !rest.empty();) {
      const NodeId next = rest.back();
      rest.pop_back();
      tree.each_child_after(next, 0, [&](NodeId child) {
        if (tree.is_directory(child)) rest.push_back(child);
        if (!tree.is_directory(child) && tree.is_visible(child)) ++count;
        return true;
      });
    }
    return count;
  }

  static Explanation describe_directory(const Tree& tree, NodeId id) {
    const uint64_t files = count_files(tree, id);
    if (files == 0 && !tree.failures().empty()) {
      return {true, {}, describe_unreadable(tree).front()};
    }
    return {true, {}, "a directory with " + format_count(files, "accepted file")};
  }

  const Source& source_;
  const Index& catalog_index_;
  const FilterPtr filter_;
  const CurrentFilter fixed_;
  Index index_{{}};
  Scanner scanner_;
};

}  // namespace

Explanation explain(const Catalog& catalog, std::string_view path) try {
  return Explainer(catalog).explain(std::string(path));
} catch (const Error& error) {
  return hidden(error.what());
}

}  // namespace sievefs
