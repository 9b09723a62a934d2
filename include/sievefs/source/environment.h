#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/types.h>

#include <cstdint>
#include <span>

#include "sievefs/base/timestamp.h"

namespace sievefs {

// Every system call that reaches the source, and the clock that its times are compared with.
// Tests override these, to make any call fail, stall or come back short.
//
// Each returns what its system call does: on failure -1, with the cause in errno.
class Environment {
 public:
  static Environment& real();
  virtual ~Environment() = default;

  virtual Timestamp now();

  // openat2, which is emulated if it is unavailable. `resolve` must be 0 or
  // RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS.
  virtual int open(int directory_fd, const char* path, int flags, uint64_t resolve);
  virtual int stat(int fd, const char* name, int flags, struct statx& found);
  virtual int stat_filesystem(int fd, struct statfs& found);
  virtual int read_inode_flags(int fd, int& flags);
  virtual int count_extents(int fd);  // Of the first byte.
  virtual ssize_t list(int fd, std::span<char> buffer);
  virtual ssize_t read_link(int fd, const char* name, std::span<char> buffer);

  // preadv2: `flags` holds its RWF_ flags.
  virtual ssize_t read(int fd, uint64_t offset, std::span<char> buffer, int flags);
  virtual ssize_t splice(int fd, uint64_t offset, int pipe_fd, size_t length);
  virtual off_t seek(int fd, off_t offset, int whence);
  virtual int prefetch(int fd);

  // These three work on an O_PATH descriptor, which is all that an unreadable file allows.
  virtual int check_access(int fd, int access);
  virtual ssize_t read_xattr(int fd, const char* name, std::span<char> buffer);
  virtual ssize_t list_xattrs(int fd, std::span<char> buffer);

  virtual int lock_whole(int fd, int operation);
  virtual int lock_range(int fd, int command, struct flock& range);
};

}  // namespace sievefs
