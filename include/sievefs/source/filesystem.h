#pragma once

#include <sys/statfs.h>

#include <cstdint>
#include <span>

#include "sievefs/source/mount_table.h"

namespace sievefs {

// What a filesystem can be relied on for. The defaults are for one that we do not know.
struct FilesystemTraits {
  // A change can come from another machine, and so raises no event here.
  bool is_remote = true;

  // An inode number says which file this is. FUSE and FAT give a file a new number after the kernel
  // has forgotten it, and may give its old one to the file that replaces it.
  bool has_stable_inodes = false;

  // A name is found only as it is listed, unless its directory has the flag to ignore case.
  bool has_exact_names = false;

  // Each open and each read brings the client's cached attributes up to date, as in NFS 3.
  bool reads_bring_attributes = false;

  // Each open and each last close brings them up to date, as in NFS 4. In between, a read outdates
  // the access time, so that a usual stat asks the server if the close has not.
  bool closes_bring_attributes = false;

  // A listing may bring them up to date, as in FUSE. Here too a read outdates the access time,
  // though not on a read-only mount.
  bool listings_may_bring_attributes = false;

  // Once a FUSE daemon has taken a read, not even SIGKILL frees the reader until it is answered.
  bool holds_killed_readers = false;

  bool is_image = false;    // It cannot change.
  bool is_stacked = false;  // It is layered over another.
};

// `mounts` holds the filesystem's entries in the mount table. A btrfs subvolume has none.
FilesystemTraits traits_of_filesystem(const struct statfs& filesystem,
                                      std::span<const MountEntry> mounts);

}  // namespace sievefs
