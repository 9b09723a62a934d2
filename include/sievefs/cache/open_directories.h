#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/view/view.h"

namespace sievefs {

// Lets a listing that has begun come to its end when the directory leaves the view, as it would in
// the source. ENOENT would not do: readdir(3) takes that for the last entry, and the rest of a
// renamed directory would be lost in silence. Safe to share between threads.
class OpenDirectories : public TreeObserver {
 public:
  // A directory as it was when it left.
  struct Remains {
    struct Entry {
      std::string name;
      uint64_t cookie = 0;
      uint64_t inode = 0;
      mode_t mode = 0;
    };

    struct stat attributes{};
    std::vector<Entry> entries;
    SteadyClock::time_point expires;
  };

  explicit OpenDirectories(const View& view) : view_(view) {}

  void open(NodeId directory);
  void close(NodeId directory);

  // Null unless it has left the view just now, while it was open.
  std::shared_ptr<const Remains> remains_of(NodeId directory);

  void directory_leaving(const Tree& tree, NodeId directory) override;

 private:
  struct State {
    uint32_t openers = 0;
    std::shared_ptr<const Remains> remains;
  };

  std::shared_ptr<const Remains> copy(const Tree& tree, NodeId directory) const;

  const View& view_;
  Mutex mutex_;
  absl::flat_hash_map<NodeId, State> states_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
