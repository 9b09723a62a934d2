#include "sievefs/mount/temporary_mountpoint.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "sievefs/base/error.h"
#include "sievefs/mount/mountpoint.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

constexpr const char* kViewName = "/view";

bool bind_mount(const std::string& from_path, const std::string& to_path) {
  return ::mount(from_path.c_str(), to_path.c_str(), nullptr, MS_BIND, nullptr) == 0;
}

// Mounts a FUSE filesystem that has no daemon, so that every access to it fails with ENOTCONN.
bool mount_disconnected_filesystem(const std::string& path) {
  const UniqueFd device(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
  const std::string options = fmt::format("fd={},rootmode={:o},user_id={},group_id={}",
                                          device.get(), S_IFDIR, ::getuid(), ::getgid());
  return device && ::mount("sievefs", path.c_str(), "fuse.sievefs-ended",
                           MS_RDONLY | MS_NOSUID | MS_NODEV, options.c_str()) == 0;
}

}  // namespace

TemporaryMountpoint::TemporaryMountpoint()
    : parent_path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) /
                   "sievefs-XXXXXX") {
  if (::mkdtemp(parent_path_.data()) == nullptr) throw_errno("create", parent_path_);
  // The suffix is random so that no other user can create this name first.
  renamed_parent_path_ = fmt::format("{}-{:08x}", parent_path_, std::random_device()());
  path_ = parent_path_ + kViewName;
  absl::Cleanup undo = [this] { remove_mountpoint(); };
  // With allow_other, other users must be able to traverse the parent.
  if (::chmod(parent_path_.c_str(), S_IRWXU | S_IXGRP | S_IXOTH) != 0 ||
      ::mkdir(path_.c_str(), S_IRWXU) != 0) {
    throw_errno("create", path_);
  }
  covered_directory_ = UniqueFd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!covered_directory_) throw_errno("open", path_);
  std::move(undo).Cancel();
}

void TemporaryMountpoint::block_covered_directory() const {
  // fusermount3 requires write permission on the directory, so the mode cannot be set earlier.
  if (::fchmod(covered_directory_.get(), 0) != 0) throw_errno("change the mode of", path_);
  insert_disconnected_mount();
}

// Root ignores the directory's mode, so it gets a failing mount below the view. libfuse cannot
// mount on one, and therefore the view is moved away and back. MS_MOVE fails below a shared mount.
void TemporaryMountpoint::insert_disconnected_mount() const {
  const std::string staging_path = parent_path_ + "/staging";
  if (::mkdir(staging_path.c_str(), 0) != 0) throw_errno("create", staging_path);
  const absl::Cleanup remove_staging = [&] {
    ::umount2(staging_path.c_str(), MNT_DETACH);
    ::rmdir(staging_path.c_str());
  };
  if (!bind_mount(path_, staging_path)) return;  // This process is unprivileged.
  if (::umount2(path_.c_str(), MNT_DETACH) != 0 || !mount_disconnected_filesystem(path_) ||
      !bind_mount(staging_path, path_)) {
    throw_errno("mount on", path_);
  }
}

bool TemporaryMountpoint::has_view() const { return is_view_mountpoint(path_); }

void TemporaryMountpoint::remove_mountpoint() const {
  // A mountpoint cannot be renamed, but its parent can.
  std::ignore = std::rename(parent_path_.c_str(), renamed_parent_path_.c_str());
  for (const std::string& parent_path : {renamed_parent_path_, parent_path_}) {
    const std::string path = parent_path + kViewName;
    while (find_mount(path) && detach_mount(path)) continue;
    ::rmdir(path.c_str());
    ::rmdir(parent_path.c_str());
  }
}

}  // namespace sievefs
