#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>

#include "sievefs/base/mutex.h"
#include "sievefs/index/index.h"

namespace sievefs {

// For `ls`, building the tree would take as long as reading the source. So only a directory's first
// accepted file goes into it, which makes the directory visible, and the others are kept here as
// text. Safe to share between threads.
class SpareNames {
 public:
  // Each name is ended by a NUL, and follows the earlier ones in byte order.
  void add(const std::string& directory, std::string_view names);

  // After the scan: puts those files in the tree that links depend on.
  void meet_needs(Index& index);

  // Visits these and the tree's, in byte order. To be called once.
  void for_each_path(const Index& index, absl::FunctionRef<void(std::string_view)> visit);

 private:
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::string> by_directory_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
