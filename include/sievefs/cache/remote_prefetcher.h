#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/cache/open_files.h"
#include "sievefs/view/view.h"

namespace sievefs {

// When reads walk a remote tree, in the order of its listings or against it, this has the fetcher
// open and read the files that come next. Safe to share between threads.
class RemotePrefetcher : public Fetcher::Holder {
 public:
  struct File {
    std::shared_ptr<const SourceFile> file;  // Null in an immutable view, if the bytes are here.
    FileStat stat;  // The index's version, as far as the source's cache shows.
    std::optional<std::string> bytes;
    Fetcher::Share share;
  };
  using FilePtr = std::shared_ptr<const File>;

  RemotePrefetcher(const View& view, const Index& index, const Source& source, OpenFiles& files)
      : view_(view), index_(index), source_(source), files_(files) {}

  // A reader has come to this file. Waits for it if it is on its way. Null if it was not foreseen;
  // but an immutable view, which gets no OPEN, then has it opened for the READs that follow.
  FilePtr find(NodeId id);

  // The reader has no more use for it.
  void forget(NodeId id);

  void drop_unused_since(SteadyClock::time_point time) override;

  // Returns once no fetch is under way.
  void stop();

 private:
  struct Walk {
    bool is_forward = true;
    NodeId last = kNoNode;     // The furthest that has been ordered.
    std::deque<NodeId> files;  // Those ordered, from a little before the reader.
    size_t lead = 0;
  };

  struct Order {
    std::shared_ptr<Errand<FilePtr>> errand;
    std::shared_ptr<Walk> walk;  // Null once the reader has come to it.
    SteadyClock::time_point used_at;
  };
  using Dropped = std::vector<Order>;

  void note_miss(NodeId id, Dropped& dropped) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void advance(const std::shared_ptr<Walk>& walk, NodeId reached, Dropped& dropped)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Order& add(NodeId id, uint64_t largest_to_read) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void drop(NodeId id, Dropped& dropped) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  FilePtr fetch(NodeId id, uint64_t largest_to_read) const;

  const View& view_;
  const Index& index_;
  const Source& source_;
  OpenFiles& files_;

  // Never held while the source is read, or a file closed.
  Mutex mutex_;
  absl::flat_hash_map<NodeId, Order> orders_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::pair<NodeId, SteadyClock::time_point>> misses_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
