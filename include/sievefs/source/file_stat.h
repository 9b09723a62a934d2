#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <utility>

#include "sievefs/base/timestamp.h"

namespace sievefs {

// Which file this is. Inode numbers are reused at once, so the birth time is part of it.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint32_t birth = 0;  // A digest; 0 where the filesystem keeps no birth time.

  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FileIdentity& identity) {  // NOLINT(*-unused-*)
    return Hash::combine(std::move(hash), identity.device, identity.inode, identity.birth);
  }
};

struct FileStat {
  FileIdentity identity;
  uint64_t size = 0;
  uint64_t blocks = 0;
  Timestamp atime;
  Timestamp mtime;
  Timestamp ctime;
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t links = 0;
  uint32_t block_size = 0;

  bool is_file() const { return S_ISREG(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  bool is_symlink() const { return S_ISLNK(mode); }

  bool same_file(const FileStat& other) const {
    return identity == other.identity && (mode & S_IFMT) == (other.mode & S_IFMT);
  }
  // There is no sign of a write or of new permissions.
  bool same_version(const FileStat& other) const {
    return size == other.size && mtime == other.mtime && ctime == other.ctime &&
           mode == other.mode && uid == other.uid && gid == other.gid;
  }

  friend bool operator==(const FileStat&, const FileStat&) = default;
};

}  // namespace sievefs
