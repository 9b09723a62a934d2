#include "sievefs/index/index.h"

#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

IndexedFile describe_file(std::string_view name, const Finding& found) {
  const FileStat& stat = found.stat;
  const Link* link = found.link.get();
  return {name,
          link != nullptr ? FileVersion{link->size, link->mtime, link->ctime}
                          : FileVersion{stat.size, stat.mtime, stat.ctime, stat.identity.inode},
          stat.identity.device, found.pool, found.link};
}

// Hands out one directory's visible children in path order, copying a few at a time from the tree.
class DirectoryCursor {
 public:
  struct Child {
    NodeId directory = kNoNode;  // Set unless it is a file.
    IndexedFile file;            // Its `path` is just the name.
  };

  DirectoryCursor(NodeId id, size_t path_length) : id_(id), path_length_(path_length) {}

  size_t path_length() const { return path_length_; }
  bool has_met_failure() const { return has_met_failure_; }

  // Valid until the next call; null at the end. In path order a directory counts as its name plus
  // '/', so "a" waits until "a.txt" has gone by.
  const Child* next(const Index& index) {
    for (;; ++at_) {
      if (at_ == batch_.size() && !is_last_batch_) copy_batch(index);
      const Child* child = at_ < batch_.size() ? &batch_[at_] : nullptr;
      if (!waiting_.empty() && !(child != nullptr && precedes(*child, waiting_.back().first))) {
        released_name_ = std::move(waiting_.back().first);
        released_.directory = waiting_.back().second;
        released_.file.path = released_name_;
        waiting_.pop_back();
        return &released_;
      }
      if (child == nullptr) return nullptr;
      if (child->directory == kNoNode) return &batch_[at_++];
      waiting_.emplace_back(child->file.path, child->directory);
    }
  }

 private:
  static bool precedes(const Child& child, std::string_view directory) {
    const std::string_view name = child.file.path;
    return name.starts_with(directory) && static_cast<unsigned char>(name[directory.size()]) < '/';
  }

  bool has_failed(const Tree& tree, NodeId id) {
    const bool has = tree.failure(id).code != 0;
    has_met_failure_ |= has;
    return has;
  }

  void copy_batch(const Index& index) {
    batch_.clear();
    names_.clear();
    at_ = 0;
    while (batch_.empty() && !is_last_batch_) copy_some(*index.read());
    // Only now have the names stopped moving.
    const char* name = names_.data();
    for (Child& child : batch_) {
      child.file.path = {name, child.file.path.size()};
      name += child.file.path.size();
    }
  }

  void copy_some(const Tree& tree) {
    is_last_batch_ = true;
    if (!tree.contains(id_) || has_failed(tree, id_)) return;
    size_t seen = 0;
    tree.each_child_by_name(id_, std::exchange(last_name_, {}), [&](NodeId id) {
      const std::string_view name = tree.name(id);
      if (!has_failed(tree, id) && tree.is_visible(id)) {
        const Finding found = tree.finding(id);
        names_.append_range(name);
        batch_.push_back({tree.is_directory(id) ? id : kNoNode, describe_file(name, found)});
      }
      is_last_batch_ = ++seen < kNodesPerLock;
      if (!is_last_batch_) last_name_ = name;
      return is_last_batch_;
    });
  }

  NodeId id_;
  size_t path_length_;
  std::vector<Child> batch_;
  std::vector<char> names_;
  size_t at_ = 0;
  std::string last_name_;
  bool is_last_batch_ = false;
  bool has_met_failure_ = false;
  std::vector<std::pair<std::string, NodeId>> waiting_;
  std::string released_name_;
  Child released_;
};

}  // namespace

bool for_each_file(const Index& index, absl::FunctionRef<void(const IndexedFile&)> visit) {
  std::vector<DirectoryCursor> levels;
  levels.emplace_back(kRootNode, 0);
  std::string path;
  bool is_whole = true;
  while (!levels.empty()) {
    const DirectoryCursor::Child* child = levels.back().next(index);
    if (child == nullptr) {
      is_whole &= !levels.back().has_met_failure();
      levels.pop_back();
      continue;
    }
    path.resize(levels.back().path_length());
    path += '/';
    path += child->file.path;
    if (const NodeId directory = child->directory; directory != kNoNode) {
      levels.emplace_back(directory, path.size());
    } else {
      IndexedFile file = child->file;
      file.path = path;
      visit(file);
    }
  }
  return is_whole;
}

std::string describe_failure(const Tree& tree, NodeId id) {
  const Failure failure = tree.failure(id);
  return fmt::format("cannot read {}'.{}': {}",
                     failure.is_of_rules ? "the .gitignore, or git's other rules, in " : "",
                     printable(tree.path(id)),
                     failure.is_of_rules && failure.code == EBUSY
                         ? "a process has the file open for writing"
                         : describe_errno(failure.code));
}

std::vector<std::string> describe_unreadable(const Tree& tree) {
  std::vector<std::string> lines;
  for (const auto& [id, failure] : tree.failures()) lines.push_back(describe_failure(tree, id));
  std::ranges::sort(lines);
  return lines;
}

}  // namespace sievefs
