#include "sievefs/source/environment.h"

#include <dirent.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "sievefs/base/files.h"
#include "sievefs/base/unique_fd.h"

namespace sievefs {
namespace {

// A seccomp filter can refuse openat2 with any errno. The kernel itself answers EINVAL here.
bool is_openat2_available() {
  static const bool is_available =
      ::syscall(SYS_openat2, AT_FDCWD, "", nullptr, size_t{0}) < 0 && errno == EINVAL;
  return is_available;
}

bool is_symlink_at(int directory_fd, const char* name) {
  const int saved_errno = errno;
  char first_byte = 0;
  const bool is_symlink = ::readlinkat(directory_fd, name, &first_byte, 1) >= 0;
  errno = saved_errno;
  return is_symlink;
}

// Opens one path component. A symlink gives ELOOP, unless `flags` has O_PATH and O_NOFOLLOW.
int open_component(int directory_fd, const std::string& name, int flags) {
  if (name == "/" || name == "..") {
    errno = EXDEV;
    return -1;
  }
  const int fd = ::openat(directory_fd, name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC);
  const bool is_refused_symlink =
      fd < 0 ? errno == ENOTDIR && is_symlink_at(directory_fd, name.c_str())
             : (flags & (O_PATH | O_NOFOLLOW)) == O_PATH && is_symlink_at(fd, "");
  if (!is_refused_symlink) return fd;
  if (fd >= 0) ::close(fd);
  errno = ELOOP;
  return -1;
}

// Emulates RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS with one openat for each component of `path`.
int open_by_components(int directory_fd, const std::filesystem::path& path, int flags) {
  UniqueFd parent;
  for (const std::filesystem::path& name : path.parent_path()) {
    parent = UniqueFd(open_component(directory_fd, name, O_PATH | O_DIRECTORY));
    if (!parent) return -1;
    directory_fd = parent.get();
  }
  return open_component(directory_fd, path.filename(), flags);
}

}  // namespace

Environment& Environment::real() {
  static Environment environment;
  return environment;
}

Timestamp Environment::now() { return Timestamp::now(); }

int Environment::open(int directory_fd, const char* path, int flags, uint64_t resolve) {
  if (resolve == 0) return ::openat(directory_fd, path, flags | O_CLOEXEC);
  if (!is_openat2_available()) return open_by_components(directory_fd, path, flags);
  // Without O_LARGEFILE, a 32-bit kernel refuses files over 2 GiB. It is invalid with O_PATH.
  if ((flags & O_PATH) == 0) flags |= O_LARGEFILE;
  const open_how how{
      .flags = static_cast<uint64_t>(flags | O_CLOEXEC), .mode = 0, .resolve = resolve};
  return static_cast<int>(::syscall(SYS_openat2, directory_fd, path, &how, sizeof how));
}

int Environment::stat(int fd, const char* name, int flags, struct statx& found) {
  return ::statx(fd, name, flags, STATX_BASIC_STATS | STATX_BTIME, &found);
}

int Environment::stat_filesystem(int fd, struct statfs& found) { return ::fstatfs(fd, &found); }

int Environment::read_inode_flags(int fd, int& flags) {
  return ::ioctl(fd, FS_IOC_GETFLAGS, &flags);
}

int Environment::count_extents(int fd) {
  fiemap map{};
  map.fm_length = 1;
  return ::ioctl(fd, FS_IOC_FIEMAP, &map) == 0 ? static_cast<int>(map.fm_mapped_extents) : -1;
}

ssize_t Environment::list(int fd, std::span<char> buffer) {
  return ::getdents64(fd, buffer.data(), buffer.size());
}

ssize_t Environment::read_link(int fd, const char* name, std::span<char> buffer) {
  return ::readlinkat(fd, name, buffer.data(), buffer.size());
}

ssize_t Environment::read(int fd, uint64_t offset, std::span<char> buffer, int flags) {
  const auto position = static_cast<off_t>(offset);
  if (flags == 0) return ::pread(fd, buffer.data(), buffer.size(), position);
  const iovec whole{buffer.data(), buffer.size()};
  return ::preadv2(fd, &whole, 1, position, flags);
}

ssize_t Environment::splice(int fd, uint64_t offset, int pipe_fd, size_t length) {
  auto position = static_cast<off64_t>(offset);
  return ::splice(fd, &position, pipe_fd, nullptr, length, SPLICE_F_NONBLOCK);
}

off_t Environment::seek(int fd, off_t offset, int whence) { return ::lseek(fd, offset, whence); }

int Environment::prefetch(int fd) {
  errno = ::posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
  return errno == 0 ? 0 : -1;
}

int Environment::check_access(int fd, int access) {
  return ::access(path_of_descriptor(fd).c_str(), access);
}

ssize_t Environment::read_xattr(int fd, const char* name, std::span<char> buffer) {
  return ::getxattr(path_of_descriptor(fd).c_str(), name, buffer.data(), buffer.size());
}

ssize_t Environment::list_xattrs(int fd, std::span<char> buffer) {
  return ::listxattr(path_of_descriptor(fd).c_str(), buffer.data(), buffer.size());
}

int Environment::lock_whole(int fd, int operation) { return ::flock(fd, operation); }

int Environment::lock_range(int fd, int command, struct flock& range) {
  return ::fcntl(fd, command, &range);
}

}  // namespace sievefs
