#include "sievefs/mount/fuse_kernel.h"

#include <linux/fuse.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "sievefs/base/unique_fd.h"
#include "sievefs/cache/page_size.h"
#include "sievefs/source/kernel_version.h"

namespace sievefs {
namespace {

// From Linux 6.9's <linux/fuse.h>. libfuse's own calls for these need a request to go through.
struct BackingMap {
  int32_t fd = -1;
  uint32_t flags = 0;
  uint64_t padding = 0;
};
constexpr unsigned kOpenBacking = _IOW(229, 1, BackingMap);
constexpr unsigned kCloseBacking = _IOW(229, 2, uint32_t);

// Gives 0 or the error. Recent kernels refuse a notification that comes just after an unmount, and
// libfuse's own calls would print each refusal on stderr.
template <typename Body>
int notify(fuse_session* session, fuse_notify_code code, Body body,
           std::span<const char> tail = {}) {
  fuse_out_header header{};
  header.len = sizeof header + sizeof body + tail.size();
  header.error = code;
  const std::array<iovec, 3> parts{{{&header, sizeof header},
                                    {&body, sizeof body},
                                    {const_cast<char*>(tail.data()), tail.size()}}};
  return ::writev(fuse_session_fd(session), parts.data(), parts.size()) < 0 ? errno : 0;
}

// Drops the attributes, and the pages from this offset on unless it is negative.
bool drop_inode(fuse_session* session, NodeId id, int64_t offset) {
  const fuse_notify_inval_inode_out body{.ino = id, .off = offset, .len = 0};
  return notify(session, FUSE_NOTIFY_INVAL_INODE, body) != ENOENT;
}

bool notify_store(fuse_session* session, NodeId id, uint64_t offset, std::span<const char> bytes) {
  fuse_notify_store_out body{};
  body.nodeid = id;
  body.offset = offset;
  body.size = bytes.size();
  return notify(session, FUSE_NOTIFY_STORE, body, bytes) == 0;
}

}  // namespace

#ifdef FUSE_CAP_PASSTHROUGH

void FuseKernel::negotiate(fuse_conn_info& connection, const FilesystemTraits& source) {
  obstacle_ = "it needs Linux 6.9 or later";
  if ((connection.capable & FUSE_CAP_PASSTHROUGH) == 0) return;
  obstacle_ = "the source is on FUSE, where Ctrl-C could not free a stuck reader";
  if (source.holds_killed_readers) return;
  connection.want |= FUSE_CAP_PASSTHROUGH;
  // The kernel allows two layers in all, and an overlay on top of the view needs one.
  connection.max_backing_stack_depth = source.is_stacked ? 1 : 0;
  obstacle_ = nullptr;
}

void FuseKernel::attach(BackingId id, fuse_file_info& info) { info.backing_id = id; }

#else

void FuseKernel::negotiate(fuse_conn_info& /*connection*/, const FilesystemTraits& /*source*/) {}
void FuseKernel::attach(BackingId /*id*/, fuse_file_info& /*info*/) {}

#endif

void FuseKernel::try_passthrough() {
  if (obstacle_ != nullptr) return;
  const UniqueFd probe(::memfd_create("probe", MFD_CLOEXEC));
  if (const BackingId id = start_passthrough(probe.get())) return stop_passthrough(id);
  obstacle_ = "it needs CAP_SYS_ADMIN";
}

BackingId FuseKernel::start_passthrough(int fd) {
  const BackingMap map{.fd = fd};
  return std::max(::ioctl(fuse_session_fd(session_), kOpenBacking, &map), 0);
}

void FuseKernel::stop_passthrough(BackingId id) {
  ::ioctl(fuse_session_fd(session_), kCloseBacking, &id);
}

bool FuseKernel::drop_attributes(NodeId id) { return drop_inode(session_, id, -1); }

bool FuseKernel::drop_pages(NodeId id) { return drop_inode(session_, id, 0); }

void FuseKernel::drop_name(NodeId directory, const std::string& name) {
  fuse_notify_inval_entry_out body{};
  body.parent = directory;
  body.namelen = name.size();
  notify(session_, FUSE_NOTIFY_INVAL_ENTRY, body, {name.c_str(), name.size() + 1});
}

bool FuseKernel::store(NodeId id, uint64_t offset, std::span<const char> bytes) {
  if (kernel_zero_fills_stored_pages()) return notify_store(session_, id, offset, bytes);
  // Padding the last page would raise the file size, so that page is left to a READ, for which the
  // kernel does zero-fill. Storing only the last byte sets the size without marking the page valid.
  const uint64_t end = offset + bytes.size();
  const size_t tail_size = std::min<uint64_t>(end % page_size(), bytes.size());
  if (!notify_store(session_, id, offset, bytes.first(bytes.size() - tail_size))) return false;
  if (tail_size == 0) return true;
  if (!notify_store(session_, id, end - 1, bytes.last(1))) return false;
  // If that byte starts the page, the kernel has marked the page valid after all.
  return tail_size > 1 || drop_inode(session_, id, static_cast<int64_t>(end - 1));
}

}  // namespace sievefs
