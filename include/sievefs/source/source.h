#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/source/fetcher.h"
#include "sievefs/source/filesystem.h"
#include "sievefs/source/link_walk.h"
#include "sievefs/source/listing_check.h"
#include "sievefs/source/source_file.h"

namespace sievefs {

// Told of each name that a link's target depends on, before the name is looked at. The last may
// be a file.
using LinkTracer =
    absl::FunctionRef<void(const SourceFile& directory, std::string_view name, bool is_last)>;
inline void trace_nothing(const SourceFile& /*directory*/, std::string_view /*name*/,
                          bool /*is_last*/) {}

// All access to the source tree. Safe to share between threads.
//
// A path here is "/" plus the path below SOURCE, of any length; the root is "". Unless links are
// followed, no path leads out of the source. Views of this source that are mounted inside it are
// not part of it.
//
// A call returns nothing if nothing of the kind asked for is there. If it cannot tell, it throws
// Error with the source's own code.
class Source {
 public:
  // Throws UsageError.
  Source(const std::string& path, bool follow_links,
         Environment& environment = Environment::real());

  // Absolute, with no symlinks.
  const std::string& path() const { return path_; }
  bool follows_links() const { return follow_links_; }
  Timestamp now() const { return environment_.now(); }

  std::optional<OpenFile> open_file(std::string_view path,
                                    Freshness freshness = Freshness::kExact) const;
  std::optional<OpenFile> open_directory(std::string_view path, Freshness freshness) const;

  // Opens the directory `name` in `parent`, at a cost that does not depend on the depth of
  // `parent`. Returns nothing if `name` is absent or a symlink, even if links are followed. It can
  // throw EPERM for O_NOATIME, so the caller must fall back on open_directory() after any error.
  std::optional<OpenFile> open_subdirectory(const SourceFile& parent, const std::string& name,
                                            Freshness freshness) const;

  // The root, held open so that a run of opens need not each walk the way to it.
  struct Shortcut {
    UniqueFd root;
  };
  Shortcut take_shortcut() const;

  // Saves a call for one who will look at the attributes, the type among them, after reading.
  std::optional<SourceFile> open_unchecked(std::string_view path,
                                           const Shortcut& shortcut = {}) const;

  // The same for a member of a split, which may be a link that brings data and is trusted.
  std::optional<SourceFile> open_member(std::string_view path, const Shortcut& shortcut) const;

  // Any entry, even one that may not be read.
  std::optional<OpenFile> open_for_metadata(std::string_view path,
                                            Freshness freshness = Freshness::kCached) const;

  // False only if the source says that it has no such entry.
  bool may_have(std::string_view path) const;

  // The entry itself. `is_regular` is what the listing said. A directory's attributes come from
  // the kernel's cache, since it may be the root of a filesystem that is stuck.
  std::optional<FileStat> stat_entry(const SourceFile& directory, const char* name, bool is_regular,
                                     Freshness freshness) const;

  // What the link leads to; nothing if it dangles or loops.
  std::optional<FileStat> stat_target(const SourceFile& directory, std::string_view name,
                                      Freshness freshness, LinkTracer tracer) const;

  // The same, with what it meets on the way. With `is_in_view`, for a reader of the view.
  LinkEnd trace_link(const SourceFile& directory, std::string_view name, bool is_in_view,
                     Freshness freshness, LinkTracer tracer) const;
  bool has_view() const { return !view_path_.empty(); }

  // The regular file at a path from this directory, wherever that leads.
  std::optional<OpenFile> open_target(const SourceFile& directory, std::string_view path,
                                      LinkTracer tracer) const;

  // Goes along path(), as if it were a link.
  void trace_root(LinkTracer tracer) const;

  // The root was missing when it was last opened: deleted, moved or unmounted.
  bool is_gone() const { return is_gone_; }

  // Of the filesystem that holds this file, which lies on `device`.
  FilesystemTraits traits(const SourceFile& file, uint64_t device) const;
  std::optional<FilesystemTraits> known_traits(uint64_t device) const;
  bool holds_killed_readers(const SourceFile& file) const;
  const FilesystemTraits& root_traits() const { return root_traits_; }

  // If `device` is mounted at `path`, returns the first path, in byte order, at which it is mounted
  // below SOURCE. The result differs from `path` only for a filesystem that is mounted repeatedly.
  std::optional<std::string> find_first_mountpoint(uint64_t device, std::string_view path) const;

  // Whether every filesystem met so far is an image.
  bool has_only_images() const { return has_only_images_; }

  // Whether any filesystem met so far is remote. A file that is reached by its path alone may be
  // the first on its filesystem, which note_file() then makes known.
  bool has_remote_parts() const { return has_remote_parts_; }
  bool is_remote(uint64_t device) const;
  void note_file(const SourceFile& file, const FileStat& stat) const;

  Fetcher& fetcher() const { return fetcher_; }
  ListingCheck& listing_check() const { return listing_check_; }

  // A scan has just listed this directory.
  void note_listing(const OpenFile& directory, const Listing& listing) const;

  // The user's word that nothing changes, which spares checks a round trip. To be given before any
  // other thread runs.
  void take_as_immutable() { is_immutable_ = true; }

  // For a file that has just been opened or read: its attributes, if the client's own can be
  // trusted, which spares a round trip.
  std::optional<FileStat> stat_without_asking(const SourceFile& file) const;

  // Whether a round trip is spared by closing the file first, and then taking its usual attributes.
  bool closing_spares_a_check(const SourceFile& file) const;

  // The attributes of names in one directory, from the server, for files that have just been read
  // from there. A listing brings them if it can.
  std::vector<std::optional<FileStat>> stat_after_reading(std::string_view directory,
                                                          std::span<const std::string> names) const;

  struct statfs space() const;

  // For a view that is about to be mounted at this absolute path, before any other thread runs.
  // Leaves out the directory that it will cover. Also lets go of the source's root if it can, so
  // that its disk is busy only while a file is open.
  void prepare_for_view(const std::string& mountpoint);

  // Takes note of the mount table. `own_view` is the device of this process's view, if it is new.
  void read_mounts(std::optional<uint64_t> own_view = {});

 private:
  struct View {
    uint64_t device = 0;
    bool covers_root = false;
  };
  struct Resolved {
    SourceFile directory;
    std::string name;
  };

  FilesystemTraits presumed_traits(uint64_t device) const;
  std::vector<MountEntry> find_mounts(uint64_t device) const;
  std::optional<View> view_on(uint64_t device) const;
  std::optional<SourceFile> open_step(int directory_fd, const char* name, int flags,
                                      std::string_view shown_path) const;
  std::optional<Resolved> resolve(int start_fd, std::string_view path, std::string_view shown_path,
                                  LinkTracer tracer, LinkWalk* walk = nullptr) const;
  std::optional<FileStat> stat_resolved(const std::optional<Resolved>& target,
                                        Freshness freshness) const;
  bool is_refused(std::string_view path) const;
  LinkWalk begin_walk(const SourceFile& directory, bool is_in_view) const;
  UniqueFd open_without_links(std::string_view path, int flags, const Shortcut& shortcut) const;
  std::optional<SourceFile> open_with(std::string_view path, int flags,
                                      const Shortcut& shortcut) const;
  std::optional<SourceFile> open(std::string_view path, int flags,
                                 const Shortcut& shortcut = {}) const;
  bool accept_root(const OpenFile& root) const;

  Environment& environment_;
  std::string path_;
  const bool follow_links_;

  // Every path starts at the anchor, and goes first along the way to the root. The anchor is the
  // root itself, or else "/".
  UniqueFd anchor_;
  std::string way_to_root_;

  FilesystemTraits root_traits_;
  std::optional<FileIdentity> mountpoint_;
  std::string view_path_;
  bool holds_mountpoint_ = false;
  bool is_immutable_ = false;
  mutable std::atomic<uint64_t> root_device_ = 0;
  mutable std::atomic<uint64_t> root_inode_ = 0;
  mutable std::atomic<bool> is_gone_ = false;
  mutable std::atomic<bool> has_only_images_ = true;
  mutable std::atomic<bool> has_remote_parts_ = false;
  mutable std::atomic<bool> may_skip_atime_ = true;

  mutable Mutex mutex_;
  std::optional<uint64_t> own_view_ ABSL_GUARDED_BY(mutex_);
  mutable MountDepth root_mount_depth_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, std::vector<MountEntry>> mounts_by_device_ ABSL_GUARDED_BY(mutex_);
  std::vector<View> views_ ABSL_GUARDED_BY(mutex_);
  mutable absl::flat_hash_map<uint64_t, FilesystemTraits> traits_ ABSL_GUARDED_BY(mutex_);

  mutable ListingCheck listing_check_;
  mutable Fetcher fetcher_;  // Last, since its threads use the rest.
};

}  // namespace sievefs
