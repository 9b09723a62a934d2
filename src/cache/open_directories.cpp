#include "sievefs/cache/open_directories.h"

namespace sievefs {
namespace {

// Whoever keeps a directory open to list it again and again must learn that it has gone.
constexpr std::chrono::seconds kTimeToFinish{10};

// The copy is made with the tree locked.
constexpr size_t kMostEntries = 100'000;

bool lies_within(const Tree& tree, NodeId id, NodeId directory) {
  if (!tree.contains(id)) return false;
  while (id != directory && id != kRootNode) id = tree.parent(id);
  return id == directory;
}

}  // namespace

void OpenDirectories::open(NodeId directory) {
  const MutexLock lock(mutex_);
  ++states_[directory].openers;
}

void OpenDirectories::close(NodeId directory) {
  const MutexLock lock(mutex_);
  const auto found = states_.find(directory);
  if (found != states_.end() && --found->second.openers == 0) states_.erase(found);
}

std::shared_ptr<const OpenDirectories::Remains> OpenDirectories::remains_of(NodeId directory) {
  const MutexLock lock(mutex_);
  const auto found = states_.find(directory);
  if (found == states_.end()) return nullptr;
  std::shared_ptr<const Remains>& remains = found->second.remains;
  if (remains && remains->expires < SteadyClock::now()) remains.reset();
  return remains;
}

std::shared_ptr<const OpenDirectories::Remains> OpenDirectories::copy(const Tree& tree,
                                                                      NodeId directory) const {
  if (!tree.is_directory(directory) || tree.failure(directory).code != 0) return nullptr;
  auto remains = std::make_shared<Remains>();
  remains->expires = SteadyClock::now() + kTimeToFinish;
  std::vector<Remains::Entry>& entries = remains->entries;
  view_.list_in(tree, directory, 0, [&](const char* name, const ViewNode& node, uint64_t cookie) {
    if (entries.empty()) remains->attributes = node.attributes;
    entries.push_back({name, cookie, node.attributes.st_ino, node.attributes.st_mode});
    return entries.size() <= kMostEntries;
  });
  return entries.size() <= kMostEntries ? remains : nullptr;
}

void OpenDirectories::directory_leaving(const Tree& tree, NodeId directory) {
  const MutexLock lock(mutex_);
  if (tree.is_empty(directory) && !states_.contains(directory)) return;
  for (auto& [id, state] : states_) {
    if (lies_within(tree, id, directory)) state.remains = copy(tree, id);
  }
}

}  // namespace sievefs
