#pragma once

#include <cstdint>
#include <vector>

#include "sievefs/cache/kernel.h"

namespace sievefs {

// Which thread reads through each handle of one file, and whether it reads straight on.
class Readers {
 public:
  void note_read(Caller caller, HandleId handle, uint64_t offset, uint64_t end);
  void forget(HandleId handle);

  // Whether so many handles are each read by one thread, and those can be told apart.
  bool are_all_known(size_t handles) const;
  std::vector<Caller> threads() const;

  // Whether this one has come some way since restart(), and has far to go in a file of this size.
  // Asking makes it known.
  bool is_streaming(Caller caller, HandleId handle, uint64_t size);
  void restart(Caller caller, HandleId handle) { find(caller, handle).streak = 0; }

 private:
  struct Reader {
    Caller caller = kAnonymous;
    HandleId handle = 0;
    bool has_several_threads = false;
    uint64_t reached = 0;
    uint64_t streak = 0;
  };

  Reader& find(Caller caller, HandleId handle);

  std::vector<Reader> readers_;
};

}  // namespace sievefs
