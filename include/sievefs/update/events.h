#pragma once

#include <vector>

#include "sievefs/index/recheck.h"
#include "sievefs/update/watch_table.h"

namespace sievefs {

struct EventBatch {
  std::vector<Recheck> rechecks;
  bool overflowed = false;

  // A name was written to and then removed unseen. If it was a hard link, its file has changed
  // and no event says which file that is.
  bool has_untraced_write = false;
};

bool has_events(const WatchTable& watches);

// Takes the events that are queued now, and no later ones. It does not read the source.
EventBatch take_events(WatchTable& watches, const Index& index);

}  // namespace sievefs
