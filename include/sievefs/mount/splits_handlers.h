#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "sievefs/base/crew.h"
#include "sievefs/cache/kernel.h"
#include "sievefs/mount/handles.h"
#include "sievefs/splits/read_ahead.h"
#include "sievefs/splits/splits_directory.h"

namespace sievefs {

// Answers for `.splits` and what is in it. Calls either reply or throw Error.
class SplitsHandlers : public TreeObserver {
 public:
  static constexpr fuse_ino_t kRoot = fuse_ino_t{1} << 63;  // No node of the tree has this bit.
  static bool owns(fuse_ino_t node) { return node >= kRoot; }

  SplitsHandlers(SplitsDirectory& splits, Kernel& kernel) : splits_(splits), kernel_(kernel) {}

  fuse_entry_param entry_of(fuse_ino_t node);
  bool is_reading_ahead() const { return read_ahead_.is_busy(); }

  // Revokes the splits that the rules now reject, and removes the pages of all revoked splits from
  // the kernel's cache, where their readers would still find them.
  void invalidate_revoked();

  // Calls invalidate_revoked() on another thread.
  void rules_changed() override;

  void lookup(fuse_req_t request, fuse_ino_t parent, const char* name);
  void getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void getxattr(fuse_req_t request, fuse_ino_t node, const char* name, size_t room);
  void listxattr(fuse_req_t request, fuse_ino_t node, size_t room);
  void access(fuse_req_t request, fuse_ino_t node, int wanted);
  void opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t cookie,
               fuse_file_info* info);
  void releasedir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);
  void read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset, fuse_file_info* info);
  void lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence, fuse_file_info* info);
  void release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info);

 private:
  using Id = SplitsDirectory::Id;
  using Entries = std::shared_ptr<const std::vector<SplitsDirectory::Entry>>;

  // The cookie of an entry is `first_cookie` plus its index. Without OPENDIR there is no handle, so
  // only the cookie shows which listing a reader has begun.
  struct Listing {
    Entries entries;
    uint64_t first_cookie = 0;
  };

  struct OpenNode {
    struct stat attributes{};
    size_t openers = 0;
  };

  fuse_entry_param entry_of(fuse_ino_t node, uint64_t size);
  void note_release(fuse_ino_t node);
  VirtualFilePtr file_of(fuse_ino_t node, const fuse_file_info* info);
  VirtualFilePtr open_for_reader(Id file);

  // If the file is not among the recent ones, `spare` becomes it, unless that is null.
  VirtualFilePtr find_recent(Id id, VirtualFilePtr spare);

  Entries list(Id directory);
  Listing list_unopened(Id directory, uint64_t cookie);

  SplitsDirectory& splits_;
  Kernel& kernel_;
  ReadAhead read_ahead_;
  Handles<Entries> open_directories_;
  Handles<VirtualFilePtr> open_files_;

  Mutex mutex_;

  // An open file can outlast its plan, and the kernel may still ask for its attributes.
  absl::flat_hash_map<fuse_ino_t, OpenNode> open_nodes_ ABSL_GUARDED_BY(mutex_);

  // For a kernel that sends no OPEN or OPENDIR, and so holds no handle.
  std::array<std::deque<Listing>, kRenderingCount> listings_ ABSL_GUARDED_BY(mutex_);
  std::list<std::pair<Id, VirtualFilePtr>> recent_files_ ABSL_GUARDED_BY(mutex_);

  Mutex
      revocation_mutex_;  // Held by invalidate_revoked(), so that it also waits for earlier calls.
  std::atomic<bool> is_revocation_scheduled_ = false;
  Crew revocation_pool_{1, std::chrono::hours(1)};  // Last, so that its thread ends first.
};

}  // namespace sievefs
