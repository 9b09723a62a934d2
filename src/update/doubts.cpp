#include "sievefs/update/doubts.h"

namespace sievefs {
namespace {

class Search {
 public:
  Search(const WatchTable& watches, SteadyClock::time_point since)
      : watches_(watches), since_(since) {}

  void add_if_doubtful(NodeId directory) {
    if (watches_.is_unwatched(directory) || find_old(directory)) found_.push_back(directory);
  }

  // A link comes and goes with its target.
  void add_way_to_target(const Tree& tree, NodeId link) {
    for (const std::string_view path : tree.link(link).needs) {
      for (size_t end = 0; end != std::string_view::npos; end = path.find('/', end + 1)) {
        const NodeId directory = tree.find(path.substr(0, end));
        if (directory != kNoNode && find_old(directory)) found_.push_back(directory);
      }
    }
  }

  // One file keeps a directory in view. The directory that holds it needs listing only if its times
  // have moved, and the listing of the one above shows those.
  void add_way_to_a_file(const Tree& tree, NodeId directory) {
    while (directory != kNoNode) {
      NodeId below = kNoNode;
      bool holds_it = false;
      tree.each_child_after(directory, 0, [&](NodeId child) {
        if (!tree.is_visible(child)) return true;
        holds_it = !tree.is_directory(child);
        if (below == kNoNode) below = child;
        return !holds_it;
      });
      const FileStat stat = tree.stat(directory);
      const std::optional<RemoteListing> old = find_old(directory);
      if (old && ((!holds_it && below != kNoNode) || old->mtime != stat.mtime ||
                  old->ctime != stat.ctime)) {
        found_.push_back(directory);
      }
      directory = holds_it ? kNoNode : below;
    }
  }

  std::vector<NodeId> take_found() { return std::move(found_); }

 private:
  std::optional<RemoteListing> find_old(NodeId directory) const {
    const std::optional<RemoteListing> listing = watches_.remote_listing(directory);
    return listing && listing->began < since_ ? listing : std::nullopt;
  }

  const WatchTable& watches_;
  const SteadyClock::time_point since_;
  std::vector<NodeId> found_;
};

}  // namespace

std::vector<NodeId> find_doubtful_directories(const Index& index, const WatchTable& watches,
                                              NodeId id, SteadyClock::time_point since,
                                              bool can_hide) {
  Search search(watches, since);
  for (std::vector<NodeId> remaining{id}; !remaining.empty();) {
    const NodeId next = remaining.back();
    remaining.pop_back();
    const auto tree = index.read();
    if (!tree->contains(next) || tree->kind(next) == NodeKind::kFile) continue;
    if (!tree->is_directory(next)) {
      search.add_way_to_target(*tree, next);
    } else if (next != id && tree->is_visible(next)) {
      if (can_hide) search.add_way_to_a_file(*tree, next);
    } else {
      search.add_if_doubtful(next);
      tree->each_child_after(next, 0, [&](NodeId child) {
        if (tree->kind(child) != NodeKind::kFile) remaining.push_back(child);
        return true;
      });
    }
  }
  return search.take_found();
}

}  // namespace sievefs
