#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace sievefs {

struct MountOptions {
  std::string mountpoint;
  bool foreground = false;
  bool immutable = false;
  std::optional<std::chrono::nanoseconds> rescan;
  std::string splits_dir = ".splits";
  bool list_splits_dir = false;
  std::vector<std::string> fuse_options;  // Each one option for libfuse, such as "allow_other".

  friend bool operator==(const MountOptions&, const MountOptions&) = default;
};

}  // namespace sievefs
