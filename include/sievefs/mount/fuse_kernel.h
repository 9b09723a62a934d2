#pragma once

#include <atomic>

#include "sievefs/cache/kernel.h"
#include "sievefs/mount/fuse.h"
#include "sievefs/source/filesystem.h"

namespace sievefs {

// The real kernel, at the other end of a session. Safe to share between threads.
class FuseKernel : public Kernel {
 public:
  explicit FuseKernel(fuse_session* session) : session_(session) {}

  // Asks for passthrough, where libfuse and the kernel have it.
  void negotiate(fuse_conn_info& connection, const FilesystemTraits& source);

  // Once INIT is answered. The kernel offers passthrough even to a daemon that may not use it.
  void try_passthrough();

  static void attach(BackingId id, fuse_file_info& info);

  bool drop_attributes(NodeId id) override;
  bool drop_pages(NodeId id) override;
  void drop_name(NodeId directory, const std::string& name) override;
  bool store(NodeId id, uint64_t offset, std::span<const char> bytes) override;
  const char* passthrough_obstacle() override { return obstacle_; }
  BackingId start_passthrough(int fd) override;
  void stop_passthrough(BackingId id) override;

 private:
  fuse_session* const session_;
  std::atomic<const char*> obstacle_ = "it needs a build with libfuse 3.17 or later";
};

}  // namespace sievefs
