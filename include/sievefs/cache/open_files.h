#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "sievefs/cache/open_decision.h"
#include "sievefs/cache/shared_pages.h"

namespace sievefs {

// The table of files that are open, and what is known of the kernel's copy of those that are not.
// No call waits for the source or the kernel. Safe to share between threads.
class OpenFiles : public TreeObserver {
  struct File;

 public:
  // Keeps a node's entry in the table. It may be empty.
  class Use {
   public:
    Use() = default;
    Use(Use&& other) noexcept = default;
    Use& operator=(Use&& other) noexcept {
      std::swap(table_, other.table_);
      std::swap(file_, other.file_);
      return *this;
    }
    ~Use();

    explicit operator bool() const { return file_ != nullptr; }
    SharedPages& pages() const;
    size_t openers() const;

   private:
    friend class OpenFiles;
    Use(OpenFiles& table, std::shared_ptr<File> file) : table_(&table), file_(std::move(file)) {}

    OpenFiles* table_ = nullptr;
    std::shared_ptr<File> file_;
  };

  explicit OpenFiles(Kernel& kernel) : kernel_(kernel) {}

  // With the tree locked, and the size that it has for the file.
  Use use(NodeId id, uint64_t size);

  // Empty unless the node is in use or, if `or_outdated`, has changed since it last was.
  Use find(NodeId id, bool or_outdated = false);

  struct Opened {
    OpenDecision decision = OpenDecision::kGone;
    HandleId handle = 0;
    BackingId backing = 0;
  };

  // Completes the facts, decides, and counts the opener in unless it is refused. The first opener's
  // file serves all. `as_of` is what changes() gave when the facts were taken.
  Opened open(const Use& use, const std::shared_ptr<const SourceFile>& source, OpenFacts facts,
              uint64_t as_of);

  void release(NodeId id, HandleId handle);

  // All the pages that the kernel has are of the file as it was when changes() gave `as_of`.
  void trust(const Use& use, uint64_t as_of);
  bool is_trusted(NodeId id);

  // The kernel has let the node go.
  void forget(NodeId id);

  // Trusts nothing any more, and returns the nodes that are open.
  std::vector<NodeId> distrust_all();

  // Takes out the entries that were kept only for their holds.
  void sweep();

  void content_changed(NodeId id, uint64_t larger_size) override;
  void node_removed(NodeId id, const FileStat& last) override;

 private:
  // All but `pages` is guarded by the shard's lock.
  struct File {
    File(Kernel& kernel, NodeId node, uint64_t size, bool is_outdated)
        : id(node), pages(kernel, node, size, is_outdated) {}

    const NodeId id;
    SharedPages pages;
    size_t uses = 0;
    size_t openers = 0;
    BackingId backing = 0;
    bool is_removed = false;
  };

  struct alignas(64) Shard {
    Mutex mutex;
    absl::flat_hash_map<NodeId, std::shared_ptr<File>> files ABSL_GUARDED_BY(mutex);
    absl::flat_hash_set<NodeId> trusted ABSL_GUARDED_BY(mutex);

    // For nodes that are not in `files`: the largest size that the kernel may have been told.
    absl::flat_hash_map<NodeId, uint64_t> outdated ABSL_GUARDED_BY(mutex);
  };

  Shard& shard_of(NodeId id) { return shards_[id % shards_.size()]; }
  Use enter(Shard& shard, NodeId id, uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(shard.mutex);
  void leave(File& file);
  static void erase_if_unused(Shard& shard, File& file) ABSL_EXCLUSIVE_LOCKS_REQUIRED(shard.mutex);

  Kernel& kernel_;
  std::atomic<HandleId> latest_handle_ = 0;
  std::array<Shard, 64> shards_;
};

}  // namespace sievefs
