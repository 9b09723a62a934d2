#include "sievefs/source/filesystem.h"

#include <linux/magic.h>
#include <sys/statvfs.h>

#include <algorithm>

namespace sievefs {
namespace {

// The headers of some supported systems lack these.
constexpr uint32_t kBcachefs = 0xca451a4e;
constexpr uint32_t kBeegfs = 0x19830326;
constexpr uint32_t kCeph = 0x00c36400;
constexpr uint32_t kExfat = 0x2011bab0;
constexpr uint32_t kFuse = 0x65735546;
constexpr uint32_t kGpfs = 0x47504653;
constexpr uint32_t kLustre = 0x0bd00bd0;
constexpr uint32_t kNtfs3 = 0x7366746e;
constexpr uint32_t kZfs = 0x2fc12fc1;

// All versions have one magic number, but the mount table calls version 4 "nfs4".
FilesystemTraits traits_of_nfs(std::span<const MountEntry> mounts) {
  const std::string type = mounts.empty() ? "" : mounts.front().type;
  return {.has_stable_inodes = true,
          .reads_bring_attributes = type == "nfs",
          .closes_bring_attributes =
              type == "nfs4" && std::ranges::none_of(mounts, &MountEntry::is_noatime)};
}

}  // namespace

FilesystemTraits traits_of_filesystem(const struct statfs& filesystem,
                                      std::span<const MountEntry> mounts) {
  // 9p, which VMs and WSL use for shared directories, reports the f_type of the host's filesystem.
  if (!mounts.empty() && mounts.front().type == "9p") return {};
  switch (static_cast<uint32_t>(filesystem.f_type)) {
    case BTRFS_SUPER_MAGIC:
    case EXT4_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case RAMFS_MAGIC:
    case TMPFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case kBcachefs:
      return {.is_remote = false, .has_stable_inodes = true, .has_exact_names = true};
    case OVERLAYFS_SUPER_MAGIC:
      return {.is_remote = false,
              .has_stable_inodes = true,
              .has_exact_names = true,
              .is_stacked = true};
    case EROFS_SUPER_MAGIC_V1:
    case ISOFS_SUPER_MAGIC:
    case SQUASHFS_MAGIC:
      return {.is_remote = false, .has_stable_inodes = true, .is_image = true};
    case kNtfs3:
    case kZfs:
      return {.is_remote = false, .has_stable_inodes = true};
    case MSDOS_SUPER_MAGIC:
    case kExfat:
      return {.is_remote = false};
    case kBeegfs:
    case kGpfs:
    case kLustre:
      return {.has_stable_inodes = true, .has_exact_names = true};
    case NFS_SUPER_MAGIC:
      return traits_of_nfs(mounts);
    case kCeph:
      return {.has_stable_inodes = true};
    case kFuse:
      return {.listings_may_bring_attributes = (filesystem.f_flags & ST_RDONLY) == 0,
              .holds_killed_readers = true};
    default:
      return {};
  }
}

}  // namespace sievefs
