#pragma once

#include <linux/fuse.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "sievefs/base/unique_fd.h"

namespace sievefs {

// A small child process that answers the kernel once the daemon has died.
//
// The kernel fails a dead daemon's requests only when its last thread has ended. But a thread that
// is sending an invalidation cannot end until a request is answered, and one that waits for a stuck
// source may never end. Without the guardian, the view's users would then hang beyond any signal.
class Guardian {
 public:
  static constexpr size_t kMostRequests = 4096;

  // Forks, so there must be no other thread yet, and the calling one must live as long as the
  // process. Throws Error.
  Guardian();

  // Passes the connection to the guardian. Unless `auto_unmount_path` is empty, the guardian
  // unmounts the dead view at that absolute path after the daemon has died. Throws Error.
  void guard(int fuse_fd, const std::string& auto_unmount_path) const;

  // Ends it if the connection has ended, so that no orphan is left for a container's init to reap.
  void dismiss_if_idle(int fuse_fd) const;

  // Memory that it shares. The kernel must write each request's header here as the request is read,
  // so that at no moment is there one which the guardian does not know.
  fuse_in_header& header(size_t worker) const { return slots_[worker].header; }

 private:
  struct alignas(64) Slot {
    fuse_in_header header;
  };

  [[noreturn]] void run(int socket) const;

  pid_t process_ = 0;
  Slot* slots_ = nullptr;
  UniqueFd socket_;
};

// Answers a request with an error, behind libfuse's back. False if it was answered already.
bool fail_request(int fuse_fd, uint64_t unique, int error);

// The room that the kernel wants to be offered for any request.
inline constexpr size_t kLargestWrite = 512 << 10;
inline constexpr size_t kRequestRoom = kLargestWrite + 8192;

}  // namespace sievefs
