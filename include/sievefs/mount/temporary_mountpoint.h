#pragma once

#include <string>

#include "sievefs/base/unique_fd.h"

namespace sievefs {

// The mountpoint of `exec`: $TMPDIR/sievefs-XXXXXX/view. Once its view has ended, the path must not
// lead to an empty directory, which a command such as `rsync --delete` would take for an empty
// view. A copy in a forked process refers to the same mountpoint. Nothing is removed on
// destruction.
class TemporaryMountpoint {
 public:
  // Creates the directories. Throws Error.
  TemporaryMountpoint();

  const std::string& get_path() const { return path_; }

  // Makes every access fail after another process has unmounted the view. Call this once the view
  // is mounted and before it is used. Throws Error.
  void block_covered_directory() const;

  // Whether the view is still the topmost mount at get_path().
  bool has_view() const;

  // Makes get_path() nonexistent, then unmounts and removes everything. It may be called
  // repeatedly, and by several processes at once.
  void remove_mountpoint() const;

 private:
  void insert_disconnected_mount() const;

  std::string parent_path_;
  std::string renamed_parent_path_;
  std::string path_;
  UniqueFd covered_directory_;
};

}  // namespace sievefs
