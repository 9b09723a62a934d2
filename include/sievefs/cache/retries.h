#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "sievefs/cache/open_files.h"

namespace sievefs {

// Helps a call through its second try. After ESTALE the kernel looks the path up afresh, but only
// once, and the source may change again before the call is done.
//
// Nothing shows when a call ends, so a later call of the same thread can be taken for that second
// try. What is kept here is therefore right for any call. Safe to share between threads.
class Retries {
 public:
  // A file that keeps being replaced, opened when it was looked up.
  struct Pin {
    OpenFiles::Use use;
    std::shared_ptr<const SourceFile> file;
    Timestamp settles_at;  // From then on an open need not begin with a lookup.
  };

  // What is known of one caller and one node.
  struct Notes {
    bool was_refused = false;         // And has looked up no name since.
    std::optional<std::string> path;  // Where its latest lookup found the node.
    std::shared_ptr<const Pin> pin;
  };

  void note_refusal(Caller caller, NodeId id);

  // For each lookup. Whether the caller was refused just now, and so should note its result.
  bool begin_lookup(Caller caller);
  void note_lookup(Caller caller, NodeId id, std::string path, std::shared_ptr<const Pin> pin);

  Notes find(Caller caller, NodeId id);

  // The caller has opened the node, or been refused for good.
  void note_end(Caller caller, NodeId id);

  // Closes the files that no OPEN has come for.
  void expire();

 private:
  struct Record {
    NodeId id = kNoNode;
    Notes notes;
    SteadyClock::time_point expires;
  };

  // Returns the record that is displaced, so that its file can be closed without the lock.
  Record put(uint64_t key, NodeId id, Notes notes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<bool> is_empty_ = true;
  Mutex mutex_;
  absl::flat_hash_map<uint64_t, Record> records_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
