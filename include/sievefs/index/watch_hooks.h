#pragma once

#include <string_view>

#include "sievefs/base/mutex.h"
#include "sievefs/index/recheck.h"
#include "sievefs/source/source_file.h"

namespace sievefs {

// Stands for SOURCE's own path, which is watched as if it were a link.
inline const Place kSourcePlace{kRootNode, {}};

// Lets a watch be put in place before the scanner reads what it is for, so that no change can fall
// between the two. Called from several threads, and with no lock held.
class WatchHooks {
 public:
  virtual ~WatchHooks() = default;

  // True if events for this directory start only now.
  virtual bool watch_directory(NodeId id, const OpenFile& directory) = 0;
  virtual void forget_directory(NodeId id) = 0;

  // A watch on a remote directory misses what other machines do, so the age of its listing counts.
  virtual bool is_remote(NodeId id) const = 0;
  virtual void note_listing(NodeId id, SteadyClock::time_point began, const FileStat& stat,
                            bool serves_plans) = 0;

  // Events for `name` in this directory will also concern `link`.
  virtual void watch_for_link(const Place& link, const SourceFile& directory, std::string_view name,
                              bool wants_writes) = 0;
  virtual void forget_link(const Place& link) = 0;
};

}  // namespace sievefs
