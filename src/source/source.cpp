#include "sievefs/source/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

std::optional<OpenFile> with_stat(std::optional<SourceFile> file, Freshness freshness) {
  if (!file) return std::nullopt;
  const FileStat stat = file->stat(freshness);
  return OpenFile{std::move(*file), stat};
}

// An automounter takes away a filesystem that nobody holds.
bool is_automounted(const std::string& path) {
  return std::ranges::any_of(read_mount_table(), [&](const MountEntry& entry) {
    return entry.type == "autofs" && path_below(entry.mountpoint, path);
  });
}

}  // namespace

Source::Source(const std::string& path, bool follow_links, Environment& environment)
    : environment_(environment),
      follow_links_(follow_links),
      anchor_(environment.open(AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY, 0)) {
  try {
    if (!anchor_) throw_errno("open", path);
    const auto root = with_stat(open("", O_PATH), Freshness::kUsual);
    if (!root) throw_errno("open", path);
    root_device_ = root->stat.identity.device;
    root_inode_ = root->stat.identity.inode;
    root_traits_ = traits(root->file, root_device_);
  } catch (const Error& error) {
    throw UsageError(fmt::format("cannot open source '{}': {}; give a directory that you can read",
                                 printable(path), describe_errno(error.code())));
  }
  path_ = std::filesystem::canonical(path);
  read_mounts();
}

std::optional<OpenFile> Source::open_file(std::string_view path, Freshness freshness) const {
  auto file = with_stat(open_unchecked(path), freshness);
  if (file && !file->stat.is_file()) file.reset();
  return file;
}

std::optional<OpenFile> Source::open_directory(std::string_view path, Freshness freshness) const {
  static const bool is_root_user = ::geteuid() == 0;
  auto directory = with_stat(open(path, O_RDONLY | O_DIRECTORY), freshness);
  // Names that can be listed but not looked at are as good as unreadable, so this may throw.
  if (directory && !is_root_user) directory->file.stat_entry(".", Freshness::kCached);
  if (path.empty()) {
    if (directory && !accept_root(*directory)) directory.reset();
    is_gone_ = !directory;
  }
  return directory;
}

std::optional<OpenFile> Source::open_subdirectory(const SourceFile& parent, const std::string& name,
                                                  Freshness freshness) const {
  const int flags = O_RDONLY | O_DIRECTORY | (may_skip_atime_ ? O_NOATIME : 0);
  auto directory = with_stat(
      open_step(parent.descriptor(), name.c_str(), flags, parent.path() + '/' + name), freshness);
  if (directory) directory->file.stat_entry(".", Freshness::kCached);  // Needs search permission.
  return directory;
}

// Records `root` as the source's root. Returns false instead if it is a directory that an unmount
// has exposed. Device numbers cannot show that: they change with a remount, and a bind mount can
// have the number of the directory that it covers.
bool Source::accept_root(const OpenFile& root) const {
  const FileIdentity& identity = root.stat.identity;
  if (identity.device == root_device_ && identity.inode == root_inode_) return true;
  const MountDepth depth = get_mount_depth(root.file.descriptor());
  const MutexLock lock(mutex_);
  if (depth < root_mount_depth_) return false;
  root_mount_depth_ = depth;
  root_device_ = identity.device;
  root_inode_ = identity.inode;
  return true;
}

std::optional<OpenFile> Source::open_for_metadata(std::string_view path,
                                                  Freshness freshness) const {
  return with_stat(open(path, O_PATH | (follow_links_ ? 0 : O_NOFOLLOW)), freshness);
}

bool Source::may_have(std::string_view path) const try {
  return open_for_metadata(path).has_value();
} catch (const Error&) {
  return true;
}

std::optional<FileStat> Source::stat_entry(const SourceFile& directory, const char* name,
                                           bool is_regular, Freshness freshness) const {
  if (!is_regular) {
    const auto stat = directory.stat_entry(name, Freshness::kCached);
    if (!stat || view_on(stat->identity.device)) return std::nullopt;
    if (holds_mountpoint_ && stat->identity == mountpoint_) return std::nullopt;
    if (!stat->is_file()) return stat;
  }
  return directory.stat_entry(name, freshness);
}

std::optional<FilesystemTraits> Source::known_traits(uint64_t device) const {
  const MutexLock lock(mutex_);
  const auto known = traits_.find(device);
  return known == traits_.end() ? std::nullopt : std::optional(known->second);
}

std::vector<MountEntry> Source::find_mounts(uint64_t device) const {
  MutexLock lock(mutex_);
  if (const auto cached = mounts_by_device_.find(device); cached != mounts_by_device_.end()) {
    return cached->second;
  }
  lock.unlock();
  // The filesystem may have been mounted since read_mounts() was last called.
  std::vector<MountEntry> mounts = read_mount_table();
  std::erase_if(mounts, [&](const MountEntry& entry) { return entry.device != device; });
  return mounts;
}

std::optional<std::string> Source::find_first_mountpoint(uint64_t device,
                                                         std::string_view path) const {
  const MutexLock lock(mutex_);
  const auto mounts = mounts_by_device_.find(device);
  if (mounts == mounts_by_device_.end()) return std::nullopt;
  std::optional<std::string> first;
  bool is_mountpoint = false;
  for (const MountEntry& entry : mounts->second) {
    std::optional<std::string> relative_path = path_below(path_, entry.mountpoint);
    is_mountpoint |= relative_path == path;
    if (relative_path && (!first || relative_path < first)) first = std::move(relative_path);
  }
  return is_mountpoint ? first : std::nullopt;
}

FilesystemTraits Source::traits(const SourceFile& file, uint64_t device) const {
  if (const auto known = known_traits(device)) return *known;
  struct statfs filesystem{};
  if (environment_.stat_filesystem(file.descriptor(), filesystem) != 0) {
    // Some FUSE filesystems never answer this. These traits are safe for any.
    has_only_images_ = false;
    has_remote_parts_ = true;
    return {.holds_killed_readers = true};
  }
  const FilesystemTraits found = traits_of_filesystem(filesystem, find_mounts(device));
  if (!found.is_image) has_only_images_ = false;
  if (found.is_remote) has_remote_parts_ = true;
  const MutexLock lock(mutex_);
  return traits_[device] = found;
}

bool Source::holds_killed_readers(const SourceFile& file) const {
  const FilesystemTraits found = traits(file, file.stat(Freshness::kCached).identity.device);
  // An overlay does not say what its layers are, and any that is not a disk could be FUSE.
  return found.holds_killed_readers || (found.is_stacked && !file.lies_on_a_disk());
}

// This asks the source nothing.
FilesystemTraits Source::presumed_traits(uint64_t device) const {
  return known_traits(device).value_or(device == root_device_ ? root_traits_ : FilesystemTraits());
}

bool Source::is_remote(uint64_t device) const {
  return has_remote_parts_ && presumed_traits(device).is_remote;
}

std::optional<FileStat> Source::stat_without_asking(const SourceFile& file) const {
  if (!is_immutable_ && !has_remote_parts_) return std::nullopt;
  const FileStat cached = file.stat(Freshness::kCached);
  if (is_immutable_) return cached;
  if (!presumed_traits(cached.identity.device).reads_bring_attributes) return std::nullopt;
  return file.stat(Freshness::kUsual);  // This asks only if the server left them out of its reply.
}

bool Source::closing_spares_a_check(const SourceFile& file) const {
  return !is_immutable_ &&
         presumed_traits(file.stat(Freshness::kCached).identity.device).closes_bring_attributes;
}

std::vector<std::optional<FileStat>> Source::stat_after_reading(
    std::string_view directory, std::span<const std::string> names) const {
  try {
    const auto opened =
        listing_check_.is_in_use() && listing_check_.round_trips(directory, names.size())
            ? with_stat(open(directory, O_RDONLY | O_DIRECTORY), Freshness::kCached)
            : std::nullopt;
    if (opened &&
        traits(opened->file, opened->stat.identity.device).listings_may_bring_attributes) {
      const auto stats = listing_check_.stat_all(*opened, names);
      if (stats) return {stats->begin(), stats->end()};
    }
  } catch (const Error&) {
    // Files can still be read in a directory that cannot be listed.
  }
  std::vector<std::optional<FileStat>> stats(names.size());
  fetcher_.for_each(names.size(), [&](size_t i) {
    const auto file =
        open_for_metadata(fmt::format("{}/{}", directory, names[i]), Freshness::kExact);
    if (file) stats[i] = file->stat;
  });
  return stats;
}

void Source::note_file(const SourceFile& file, const FileStat& stat) const {
  if (!has_remote_parts_ && stat.identity.device != root_device_) {
    traits(file, stat.identity.device);
  }
}

void Source::note_listing(const OpenFile& directory, const Listing& listing) const {
  if (has_remote_parts_ && has_view() && !is_immutable_ &&
      presumed_traits(directory.stat.identity.device).listings_may_bring_attributes) {
    listing_check_.note_listing(directory.file, listing);
  }
}

struct statfs Source::space() const {
  struct statfs space{};
  const auto root = open("", O_PATH);
  if (!root) errno = ESTALE;
  if (!root || environment_.stat_filesystem(root->descriptor(), space) != 0) {
    throw_errno("measure", path_);
  }
  return space;
}

void Source::prepare_for_view(const std::string& mountpoint) {
  const auto identity_at = [&](const std::string& path) -> std::optional<FileIdentity> {
    UniqueFd fd(environment_.open(AT_FDCWD, path.c_str(), O_PATH, 0));
    if (!fd) return std::nullopt;
    return SourceFile(environment_, std::move(fd), "").stat(Freshness::kCached).identity;
  };
  if (mountpoint != path_) mountpoint_ = identity_at(mountpoint);
  view_path_ = mountpoint;
  holds_mountpoint_ = path_below(path_, mountpoint).has_value();

  // A view that covers the source would also cover the way to it.
  if (path_ == "/" || path_below(mountpoint, path_) || is_automounted(path_)) return;
  const auto root = open_for_metadata("");
  UniqueFd top(environment_.open(AT_FDCWD, "/", O_PATH, 0));
  if (!top || !root || identity_at(path_) != root->stat.identity) return;
  anchor_ = std::move(top);
  way_to_root_ = path_;
  const MountDepth depth = get_mount_depth(root->file.descriptor());
  const MutexLock lock(mutex_);
  root_mount_depth_ = depth;
}

void Source::read_mounts(std::optional<uint64_t> own_view) {
  const std::vector<MountEntry> table = read_mount_table();
  const MutexLock lock(mutex_);
  if (own_view) own_view_ = own_view;
  traits_.clear();  // A new filesystem can take the device number of an old one.
  views_.clear();
  mounts_by_device_.clear();
  for (const MountEntry& entry : table) {
    mounts_by_device_[entry.device].push_back(entry);
    // A command may well be run on a view that covers its own source.
    if (entry.is_view() && (entry.origin == path_ || entry.device == own_view_) &&
        entry.device != root_device_) {
      views_.push_back({entry.device, entry.mountpoint == path_});
    }
  }
}

std::optional<Source::View> Source::view_on(uint64_t device) const {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find(views_, device, &View::device);
  return found == views_.end() ? std::nullopt : std::optional(*found);
}

}  // namespace sievefs
