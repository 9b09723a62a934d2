#pragma once

#include <cstddef>
#include <cstdint>

#include "sievefs/source/source.h"

namespace sievefs {

class Members;

// Once the members of a local split turn out not to be in memory, this has the disk start on the
// small ones that come next, many at once. For the thread that reads them.
class DiskPrefetcher {
 public:
  DiskPrefetcher(const Members& members, const Source::Shortcut& shortcut)
      : members_(members), shortcut_(shortcut) {}

  // The reader is about to open this piece.
  void note_open(size_t index);

 private:
  void prefetch_from(size_t index);

  const Members& members_;
  const Source::Shortcut& shortcut_;
  size_t opens_ = 0;
  size_t prefetched_end_ = 0;
  uint64_t blocks_read_ = 0;  // By this thread, at the last look.
};

}  // namespace sievefs
