#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include <unistd.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace sievefs {

// Seconds. Invalidation keeps the kernel right, so nothing need expire.
inline constexpr double kForever = 1e9;

// An entry for this node, with nothing else filled in. Its generation is this mount's own, so that
// a file handle from an earlier mount never opens another file.
fuse_entry_param entry_for(fuse_ino_t node);

inline pid_t caller_of(fuse_req_t request) { return fuse_req_ctx(request)->pid; }

inline bool is_from_owner(fuse_req_t request) {
  static const uid_t owner = ::getuid();
  return fuse_req_ctx(request)->uid == owner;
}

// This thread's buffer for a reply, valid until the next call.
std::span<char> scratch(size_t size);

// A reply to READDIRPLUS in the making.
class EntryBuffer {
 public:
  EntryBuffer(fuse_req_t request, size_t size) : request_(request), bytes_(scratch(size)) {}

  // False if there is no room for it.
  bool add(const char* name, const fuse_entry_param& entry, uint64_t cookie);
  void reply() const { fuse_reply_buf(request_, bytes_.data(), used_); }

 private:
  fuse_req_t request_;
  std::span<char> bytes_;
  size_t used_ = 0;
};

// A request with no room asks only for the size.
void reply_xattr(fuse_req_t request, std::string_view value, size_t room);

}  // namespace sievefs
