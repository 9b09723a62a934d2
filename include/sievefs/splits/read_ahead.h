#pragma once

#include <atomic>
#include <memory>

#include "sievefs/base/crew.h"
#include "sievefs/splits/virtual_file.h"

namespace sievefs {

// Fills the next blocks of `lines/` and `tar/` files on all CPUs, for those who read straight on.
// The kernel's own read-ahead keeps only about one READ in flight. One serves a whole mount, within
// a fixed budget of memory. Safe to share between threads.
class ReadAhead {
 public:
  ReadAhead();

  // The same bytes, for one opener. Remote members are left to the fetcher.
  VirtualFilePtr follow(VirtualFilePtr file);

  bool is_busy() const { return waiting_blocks_ > 0; }

 private:
  class Follower;
  class Block;

  std::atomic<size_t> blocks_ = 0;
  std::atomic<size_t> waiting_blocks_ = 0;  // Those that the crew has yet to fill.
  Crew crew_;
};

}  // namespace sievefs
