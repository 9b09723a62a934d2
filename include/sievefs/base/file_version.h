#pragma once

#include <cstdint>
#include <optional>

#include "sievefs/base/timestamp.h"

namespace sievefs {

// The attributes that tell one content of a file from another.
//
// A manifest stores only `size` and `mtime`, so that it also describes a copy of the source. A plan
// in memory has the other two as well, which reveal a rewrite or a replacement that keeps both.
struct FileVersion {
  uint64_t size = 0;
  Timestamp mtime = {};
  std::optional<Timestamp> ctime = {};
  uint64_t inode = 0;  // 0 if unknown, or if the filesystem's inode numbers are not stable.

  // The version that a manifest stores.
  FileVersion to_stored() const { return {size, mtime}; }

  // Whether `current` has each attribute that is known here.
  bool matches(const FileVersion& current) const {
    return size == current.size && mtime == current.mtime && (!ctime || ctime == current.ctime) &&
           (inode == 0 || inode == current.inode);
  }

  friend bool operator==(const FileVersion&, const FileVersion&) = default;
};

}  // namespace sievefs
