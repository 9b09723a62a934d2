#pragma once

#include <string>
#include <vector>

#include "sievefs/mount/fuse.h"
#include "sievefs/mount/guardian.h"

namespace sievefs {

// The connection to the kernel.
class Session {
 public:
  // Throws UsageError for an option that libfuse does not know.
  Session(const std::string& source, const std::vector<std::string>& options,
          const fuse_lowlevel_ops& operations, void* handlers);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Mounts, answers INIT, and returns the view's device number. Throws Error. It borrows stderr, so
  // no other thread may be logging.
  uint64_t mount(const std::string& mountpoint, const Guardian& guardian);

  // Whether the kernel has ended the connection, because of an unmount or an abort.
  bool is_disconnected() const;

  fuse_session* get() const { return session_; }

 private:
  void answer_init();

  const bool has_auto_unmount_;
  fuse_session* session_ = nullptr;
};

}  // namespace sievefs
