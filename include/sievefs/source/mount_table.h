#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sievefs {

inline constexpr const char* kMountTablePath = "/proc/self/mountinfo";

struct MountEntry {
  std::string origin;
  std::string mountpoint;
  std::string type;
  uint64_t device = 0;
  bool is_noatime = false;
  uint64_t id = 0;
  uint64_t parent_id = 0;

  bool is_view() const { return type == "fuse.sievefs"; }

  friend auto operator<=>(const MountEntry&, const MountEntry&) = default;
};

// In the order of mounting: the last entry for a mountpoint is the one on top. It asks nothing of
// the filesystems, which may be stuck.
std::vector<MountEntry> read_mount_table();

// Orders the mounts along one path. Unmounting a filesystem exposes a mount of lower depth.
struct MountDepth {
  size_t mountpoint_length = 0;
  size_t stack_height =
      0;  // The number of mounts at that mountpoint, up to and including this one.

  friend auto operator<=>(const MountDepth&, const MountDepth&) = default;
};

// Returns the depth of the mount on which `fd` is open, or zeros if the mount table omits it.
MountDepth get_mount_depth(int fd);

// The topmost mount at this absolute path.
std::optional<MountEntry> find_mount(const std::string& path);
bool is_view_mountpoint(const std::string& path);

// The mountpoint of the view in which a path lies, whether or not it exists, and the rest of it.
std::optional<std::pair<std::string, std::string>> locate_in_view(const std::string& path);

// The rest of an absolute path after `directory`: empty, or starting with "/". Nothing if the path
// lies elsewhere.
std::optional<std::string> path_below(const std::string& directory, const std::string& path);

}  // namespace sievefs
