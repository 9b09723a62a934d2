#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "sievefs/index/tree.h"

namespace sievefs {

// The thread that a request comes from. A thread makes one call at a time, so a new request shows
// that the kernel has finished with its last one.
using Caller = pid_t;

// For a caller in another PID namespace. Those cannot be told apart.
inline constexpr Caller kAnonymous = 0;

// One open file. 0 where the kernel has sent no OPEN.
using HandleId = uint64_t;

// A source file that the kernel reads by itself. 0 is none.
using BackingId = int;

// All that we say to the kernel unasked. Unit tests put a fake here.
//
// The first two also make the kernel discard the attributes in every reply that is on its way.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Never waits. False if the kernel does not know the node.
  virtual bool drop_attributes(NodeId id) = 0;

  // Drops the attributes too. It waits until every READ of the node that is under way is answered.
  virtual bool drop_pages(NodeId id) = 0;

  // Waits until every request under way in the directory is answered.
  virtual void drop_name(NodeId directory, const std::string& name) = 0;

  // Puts bytes in the node's pages, having first raised its size to their end.
  virtual bool store(NodeId id, uint64_t offset, std::span<const char> bytes) = 0;

  // Null if passthrough works.
  virtual const char* passthrough_obstacle() = 0;
  virtual BackingId start_passthrough(int fd) = 0;
  virtual void stop_passthrough(BackingId id) = 0;
};

}  // namespace sievefs
