#include "sievefs/source/mount_table.h"

#include <absl/strings/str_split.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "sievefs/base/escape.h"

#include <filesystem>

namespace sievefs {

// A line is: ID PARENT MAJOR:MINOR ROOT MOUNTPOINT OPTIONS [TAG]... - TYPE ORIGIN OPTIONS
std::vector<MountEntry> read_mount_table() {
  const auto plain = [](const std::string& field) { return unescape(field).value_or(field); };
  std::vector<MountEntry> entries;
  std::ifstream table(kMountTablePath);
  for (std::string line; std::getline(table, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    unsigned high = 0;
    unsigned low = 0;
    unsigned id = 0;
    unsigned parent_id = 0;
    if (dash - fields.begin() < 6 || fields.end() - dash < 3 ||
        // NOLINTNEXTLINE(*-string-to-number-conversion): the kernel wrote them.
        std::sscanf(line.c_str(), "%u %u %u:%u", &id, &parent_id, &high, &low) != 4) {
      continue;
    }
    entries.push_back({plain(dash[2]), plain(fields[4]), plain(dash[1]), makedev(high, low),
                       fields[5].contains("noatime"), id, parent_id});
  }
  return entries;
}

// statx reports the mount id only from Linux 5.8, so it is read from fdinfo.
MountDepth get_mount_depth(int fd) {
  std::ifstream fdinfo("/proc/self/fdinfo/" + std::to_string(fd));
  for (std::string word; fdinfo >> word && word != "mnt_id:";) continue;
  uint64_t id = 0;
  if (!(fdinfo >> id)) return {};

  const std::vector<MountEntry> table = read_mount_table();
  const auto top = std::ranges::find(table, id, &MountEntry::id);
  MountDepth depth;
  for (auto mount = top; mount != table.end() && mount->mountpoint == top->mountpoint;
       mount = std::ranges::find(table, mount->parent_id, &MountEntry::id)) {
    depth = {top->mountpoint.size(), depth.stack_height + 1};
    if (mount->parent_id == mount->id) break;
  }
  return depth;
}

std::optional<MountEntry> find_mount(const std::string& path) {
  std::optional<MountEntry> found;
  for (const MountEntry& entry : read_mount_table()) {
    if (entry.mountpoint == path) found = entry;
  }
  return found;
}

bool is_view_mountpoint(const std::string& path) {
  const auto top = find_mount(path);
  return top && top->is_view();
}

std::optional<std::pair<std::string, std::string>> locate_in_view(const std::string& path) {
  const std::vector<MountEntry> table = read_mount_table();
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored);
  // A link in the view is followed unless it is the last name.
  std::filesystem::path at;
  std::optional<std::pair<std::string, std::string>> found;
  for (auto step = whole.begin(); step != whole.end(); ++step) {
    const std::filesystem::path& name = *step;
    at = found && std::next(step) == whole.end()
             ? (at / name).lexically_normal()
             : std::filesystem::weakly_canonical(at / name, ignored);
    at = (at / "").parent_path();
    const MountEntry* holder = nullptr;
    for (const MountEntry& entry : table) {
      if (path_below(entry.mountpoint, at) &&
          (holder == nullptr || entry.mountpoint.size() >= holder->mountpoint.size())) {
        holder = &entry;
      }
    }
    found.reset();
    if (holder != nullptr && holder->is_view()) {
      found.emplace(holder->mountpoint, path_below(holder->mountpoint, at).value_or(""));
    }
  }
  return found;
}

std::optional<std::string> path_below(const std::string& directory, const std::string& path) {
  if (path == directory) return "";
  const std::string stem = directory == "/" ? "" : directory;
  return path.starts_with(stem + '/') ? std::optional(path.substr(stem.size())) : std::nullopt;
}

}  // namespace sievefs
