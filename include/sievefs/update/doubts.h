#pragma once

#include <vector>

#include "sievefs/update/watch_table.h"

namespace sievefs {

// The directories that can have changed what this node shows, with no event: those that have no
// watch, and remote ones that were last listed before `since`. For a link or a hidden directory,
// those that could make it appear. `can_hide` says that a directory goes with its last file.
std::vector<NodeId> find_doubtful_directories(const Index& index, const WatchTable& watches,
                                              NodeId id, SteadyClock::time_point since,
                                              bool can_hide);

}  // namespace sievefs
