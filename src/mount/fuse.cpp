#include "sievefs/mount/fuse.h"

#include <cerrno>
#include <random>
#include <vector>

namespace sievefs {

fuse_entry_param entry_for(fuse_ino_t node) {
  static const uint32_t generation = std::random_device()();
  fuse_entry_param entry{};
  entry.ino = node;
  entry.generation = node == FUSE_ROOT_ID ? 0 : generation;
  return entry;
}

std::span<char> scratch(size_t size) {
  static thread_local std::vector<char> bytes;
  if (bytes.size() < size) bytes.resize(size);
  return std::span(bytes).first(size);
}

bool EntryBuffer::add(const char* name, const fuse_entry_param& entry, uint64_t cookie) {
  const std::span<char> room = bytes_.subspan(used_);
  const size_t needed = fuse_add_direntry_plus(request_, room.data(), room.size(), name, &entry,
                                               static_cast<off_t>(cookie));
  if (needed > room.size()) return false;
  used_ += needed;
  return true;
}

void reply_xattr(fuse_req_t request, std::string_view value, size_t room) {
  if (room == 0) {
    fuse_reply_xattr(request, value.size());
  } else if (value.size() > room) {
    fuse_reply_err(request, ERANGE);
  } else {
    fuse_reply_buf(request, value.data(), value.size());
  }
}

}  // namespace sievefs
