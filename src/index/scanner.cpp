#include "sievefs/index/scanner.h"

#include "sievefs/base/parallel.h"
#include "sievefs/index/look.h"

namespace sievefs {
namespace {

// Gathers what the looks of a whole scan lead to.
class ScanListener : public LookListener {
 public:
  struct Tally {
    Mutex mutex;
    ScanSummary summary ABSL_GUARDED_BY(mutex);
    uint64_t entries ABSL_GUARDED_BY(mutex) = 0;
  };

  ScanListener(Tally& tally, const Scanner::Progress& progress)
      : tally_(tally), progress_(progress) {}

  void follow_up(Recheck next, bool /*is_news*/) override { next_.push_back(std::move(next)); }

  void examined(size_t entries, const ScanSummary& summary) override {
    const MutexLock lock(tally_.mutex);
    tally_.summary.add(summary);
    tally_.entries += entries;
    if (progress_) progress_(tally_.entries);
  }

  std::vector<Recheck> take_follow_ups() { return std::move(next_); }

 private:
  Tally& tally_;
  const Scanner::Progress& progress_;
  std::vector<Recheck> next_;
};

}  // namespace

std::optional<Error> Scanner::look(const Recheck& recheck, LookListener& listener) {
  NodeId id = kNoNode;
  {
    const auto tree = index_.read();
    const std::string_view path = recheck.path;
    id = recheck.parent && tree->contains(recheck.parent->id)
             ? tree->find(recheck.parent->id, path.substr(path.rfind('/') + 1))
             : tree->find(path);
    if (id == kNoNode || !tree->is_directory(id)) return std::nullopt;
  }
  return Look(*this, recheck, id, listener).run();
}

bool Scanner::holds_rules(const Recheck& recheck) const {
  const FilterPtr filter = context_.filter.get();
  const auto has = [&](std::string_view name) { return recheck.names.contains(std::string(name)); };
  return (filter->obeys_gitignore() && (has(kGitignoreName) || has(kGitName) || has(kItsRules))) ||
         std::ranges::any_of(filter->markers(), has, &Rule::text);
}

ScanSummary Scanner::scan(const std::string& path, const Progress& progress) {
  ScanListener::Tally tally;
  parallel_walk(std::vector{Recheck(path, Scope::kSubtree)}, threads_, [&](const Recheck& recheck) {
    ScanListener listener(tally, progress);
    look(recheck, listener);
    return listener.take_follow_ups();
  });
  const MutexLock lock(tally.mutex);
  return tally.summary;
}

bool closes_loop(const Tree& tree, NodeId parent, const Finding& found) {
  if (!found.stat.is_directory() || !(found.is_followed || tree.is_behind_link(parent))) {
    return false;
  }
  for (NodeId at = parent; tree.stat(at).identity != found.stat.identity; at = tree.parent(at)) {
    if (at == kRootNode) return false;
  }
  return true;
}

}  // namespace sievefs
