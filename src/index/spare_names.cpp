#include "sievefs/index/spare_names.h"

#include <absl/container/flat_hash_set.h>

namespace sievefs {
namespace {

// Goes through the spare names of one directory.
class Cursor {
 public:
  Cursor(std::string_view directory, std::string names)
      : path_(std::string(directory) + '/'), name_start_(path_.size()), names_(std::move(names)) {}

  // Visits the paths before `end`, and passes over that one. An empty `end` stands for all. False
  // if some are left.
  bool run_to(std::string_view end, absl::FunctionRef<void(std::string_view)> visit) {
    for (; at_ < names_.size(); at_ += path_.size() - name_start_ + 1) {
      path_.resize(name_start_);
      path_ += &names_[at_];
      const int order = end.empty() ? -1 : path_.compare(end);
      if (order > 0) return false;
      if (order < 0) visit(path_);
    }
    return true;
  }

 private:
  std::string path_;
  size_t name_start_;
  std::string names_;
  size_t at_ = 0;
};

}  // namespace

void SpareNames::add(const std::string& directory, std::string_view names) {
  const MutexLock lock(mutex_);
  by_directory_[directory] += names;
}

void SpareNames::meet_needs(Index& index) {
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>> needs;
  const auto tree = index.write();
  tree->each_link([&](NodeId /*id*/, const Link& link) {
    for (const std::string& path : link.needs) needs[path.substr(0, path.rfind('/'))].insert(path);
  });
  Finding file{.stat = {}, .accepted = true};
  file.stat.mode = S_IFREG;
  const MutexLock lock(mutex_);
  for (const auto& [directory, wanted] : needs) {
    const auto names = by_directory_.find(directory);
    const NodeId id = tree->find(directory);
    if (names == by_directory_.end() || id == kNoNode) continue;
    Cursor(directory, names->second).run_to("", [&, &paths = wanted](std::string_view path) {
      if (paths.contains(std::string(path))) tree->put(id, path.substr(path.rfind('/') + 1), file);
    });
  }
}

void SpareNames::for_each_path(const Index& index,
                               absl::FunctionRef<void(std::string_view)> visit) {
  MutexLock lock(mutex_);
  auto by_directory = std::move(by_directory_);
  lock.unlock();
  std::vector<Cursor> open;  // Each for a directory within the one before.
  const auto run_to = [&](std::string_view end) {
    while (!open.empty() && open.back().run_to(end, visit)) open.pop_back();
  };
  for_each_file(index, [&](const IndexedFile& file) {
    run_to(file.path);
    visit(file.path);
    const std::string directory(file.path.substr(0, file.path.rfind('/')));
    if (auto names = by_directory.extract(directory)) {
      open.emplace_back(directory, std::move(names.mapped()));
    }
  });
  run_to("");
}

}  // namespace sievefs
