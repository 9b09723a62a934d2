#include "sievefs/mount/mountpoint.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const std::string& mountpoint, std::string_view problem) {
  throw UsageError(fmt::format("cannot mount on '{}': {}", printable(mountpoint), problem));
}

// Asks nothing of the filesystem there, which may be dead.
std::string absolute_path(const std::string& mountpoint) {
  const UniqueFd place(::open(mountpoint.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!place) {
    refuse(mountpoint, describe_errno(errno) + (errno == ENOENT ? "; create it with mkdir"
                                                                : "; give a directory of yours"));
  }
  return fs::read_symlink(path_of_descriptor(place.get()));
}

bool is_dead(const std::string& path) {
  struct statfs ignored{};
  return ::statfs(path.c_str(), &ignored) != 0 && shows_dead_daemon(errno);
}

void check_device() {
  const UniqueFd device(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
  const int error = device ? ENODEV : errno;
  struct stat status{};
  if (::fstat(device.get(), &status) == 0 && major(status.st_rdev) == MISC_MAJOR) return;
  throw Error(error, fmt::format("cannot open /dev/fuse: {}; {}", describe_errno(error),
                                 error == EACCES ? "ask for permission to read and write it"
                                                 : "run `modprobe fuse`, or start the container "
                                                   "with `--device /dev/fuse`"));
}

}  // namespace

bool shows_dead_daemon(int error) { return error == ENOTCONN || error == ECONNABORTED; }

bool detach_mount(std::string path) {
  if (::umount2(path.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) == 0) return true;
  std::string program = "fusermount3";
  std::string flags = "-uzq";
  const std::array<char*, 4> words{program.data(), flags.data(), path.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  return ::posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) == 0 &&
         ::waitpid(child, &status, 0) == child && status == 0;
}

bool remove_dead_views(const std::string& path) {
  while (is_view_mountpoint(path) && is_dead(path)) {
    if (!detach_mount(path)) return false;
    spdlog::info("removed a dead view from '{}'", printable(path));
  }
  return true;
}

std::string prepare_mountpoint(const std::string& mountpoint) {
  std::string path = absolute_path(mountpoint);
  if (!remove_dead_views(path)) {
    refuse(mountpoint, "a dead view is there; remove it with `umount -l`");
  }
  if (is_view_mountpoint(path)) {
    refuse(mountpoint,
           "it is busy with a fuse.sievefs mount; unmount that, or give another directory");
  }
  check_device();
  return path;
}

void detach_view(uint64_t device, const std::string& mountpoint) {
  const auto is_ours_at = [&](const std::string& path) {
    const std::optional<MountEntry> top = find_mount(path);
    return top && top->is_view() && top->device == device;
  };
  if (is_ours_at(mountpoint) && detach_mount(mountpoint)) return;
  for (const MountEntry& entry : read_mount_table()) {
    if (entry.device == device && is_ours_at(entry.mountpoint) && detach_mount(entry.mountpoint)) {
      return;
    }
  }
}

}  // namespace sievefs
