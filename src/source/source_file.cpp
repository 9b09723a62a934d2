#include "sievefs/source/source_file.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>

#include "sievefs/base/error.h"
#include "sievefs/base/files.h"

namespace sievefs {
namespace {

Timestamp to_timestamp(const statx_timestamp& time) { return {time.tv_sec, time.tv_nsec}; }

FileStat to_file_stat(const struct statx& found) {
  const bool has_birth = (found.stx_mask & STATX_BTIME) != 0;
  const auto birth =
      static_cast<uint32_t>(found.stx_btime.tv_sec) * 1'000'000'007U + found.stx_btime.tv_nsec;
  return {
      .identity = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino,
                   has_birth ? birth : 0},
      .size = found.stx_size,
      .blocks = found.stx_blocks,
      .atime = to_timestamp(found.stx_atime),
      .mtime = to_timestamp(found.stx_mtime),
      .ctime = to_timestamp(found.stx_ctime),
      .mode = found.stx_mode,
      .uid = found.stx_uid,
      .gid = found.stx_gid,
      .links = found.stx_nlink,
      .block_size = found.stx_blksize,
  };
}

int flags_for(Freshness freshness) {
  constexpr int kAlways = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT;
  if (freshness == Freshness::kUsual) return kAlways;
  return kAlways | (freshness == Freshness::kCached ? AT_STATX_DONT_SYNC : AT_STATX_FORCE_SYNC);
}

// The kernel clears as much memory as it is offered, so the first offer is small.
template <typename Call>
std::optional<std::string> fetch_xattr_bytes(const Call& call) {
  for (const size_t size : {256, XATTR_SIZE_MAX}) {
    std::string bytes(size, '\0');
    if (const ssize_t length = call(bytes); length >= 0) return bytes.substr(0, length);
    if (errno != ERANGE) break;
  }
  if (errno == ENOSYS || errno == kKernelEnotsupp) errno = EOPNOTSUPP;
  return std::nullopt;
}

}  // namespace

void SourceFile::fail(std::string_view action, std::string_view name) const {
  const int code = errno;
  const std::string path = fmt::format(".{}{}{}", path_, name.empty() ? "" : "/", name);
  errno = code;
  throw_errno(action, path);
}

UniqueFd SourceFile::open_again(int flags) const {
  return UniqueFd(environment_->open(AT_FDCWD, path_of_descriptor(fd_.get()).c_str(), flags, 0));
}

SourceFile SourceFile::reopen_with(int flags) const {
  UniqueFd fd = open_again(flags);
  if (!fd) fail("open");
  return {*environment_, std::move(fd), path_};
}

SourceFile SourceFile::reopen() const { return reopen_with(O_RDONLY); }
SourceFile SourceFile::reopen_for_metadata() const { return reopen_with(O_PATH); }

bool SourceFile::refuses_direct_io() const {
  const UniqueFd fd = open_again(O_RDONLY | O_DIRECT);
  if (!fd && errno != EINVAL) fail("open");
  return !fd;
}

FileStat SourceFile::stat(Freshness freshness) const {
  struct statx found;  // NOLINT(*-member-init): filled by the kernel.
  if (environment_->stat(fd_.get(), "", flags_for(freshness), found) != 0) fail("examine");
  return to_file_stat(found);
}

std::optional<Timestamp> SourceFile::get_birth_time() const {
  struct statx found{};
  if (environment_->stat(fd_.get(), "", flags_for(Freshness::kExact), found) != 0) fail("examine");
  if ((found.stx_mask & STATX_BTIME) == 0 || found.stx_btime.tv_sec == 0) return std::nullopt;
  return to_timestamp(found.stx_btime);
}

std::optional<FileStat> SourceFile::stat_entry(const char* name, Freshness freshness) const {
  struct statx found;  // NOLINT(*-member-init): filled by the kernel.
  if (environment_->stat(fd_.get(), name, flags_for(freshness), found) == 0) {
    return to_file_stat(found);
  }
  if (errno != ENOENT) fail("examine", name);
  return std::nullopt;
}

std::optional<std::string> SourceFile::read_link(const char* name) const {
  std::array<char, PATH_MAX> text;  // NOLINT(*-member-init): filled by the kernel.
  const ssize_t length = environment_->read_link(fd_.get(), name, text);
  if (length >= 0) return std::string(text.data(), length);
  if (errno != ENOENT && errno != EINVAL) fail("read", name);
  return std::nullopt;
}

std::string SourceFile::read_all(uint64_t limit) const {
  std::string text;
  for (size_t wanted = 4096; text.size() <= limit; wanted = std::min(wanted * 4, limit + 1)) {
    const size_t had = text.size();
    text.resize(wanted);
    text.resize(had + read(had, std::span(text).subspan(had)));
    if (text.size() < wanted) return text;
  }
  errno = EFBIG;
  fail("read");
}

bool SourceFile::ignores_case() const {
  int flags = 0;
  if (environment_->read_inode_flags(fd_.get(), flags) == 0) return (flags & FS_CASEFOLD_FL) != 0;
  if (errno != ENOTTY && errno != EOPNOTSUPP && errno != EINVAL) fail("examine");
  return false;
}

std::span<const char> SourceFile::list(std::span<char> buffer) const {
  const ssize_t filled = environment_->list(fd_.get(), buffer);
  if (filled < 0) fail("list");
  return buffer.first(filled);
}

size_t SourceFile::read(uint64_t offset, std::span<char> buffer) const {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(environment_->read(fd_.get(), offset + done, buffer.subspan(done), 0));
    if (count < 0) fail("read");
    if (count == 0) break;
    done += count;
  }
  return done;
}

bool SourceFile::read_if_in_memory(std::span<char> buffer) const {
  return environment_->read(fd_.get(), 0, buffer, RWF_NOWAIT) == std::ssize(buffer);
}

bool SourceFile::splice_to(int pipe_fd, uint64_t offset, size_t length) const {
  while (length > 0) {
    const ssize_t count = environment_->splice(fd_.get(), offset, pipe_fd, length);
    if (count <= 0) return false;
    offset += count;
    length -= count;
  }
  return true;
}

std::optional<uint64_t> SourceFile::seek(off_t offset, int whence) const {
  if (const off_t found = environment_->seek(fd_.get(), offset, whence); found >= 0) return found;
  if (errno != ENXIO) fail("seek in");
  return std::nullopt;
}

std::optional<std::string> SourceFile::read_xattr(const char* name) const {
  auto value = fetch_xattr_bytes(
      [&](std::string& out) { return environment_->read_xattr(fd_.get(), name, out); });
  if (value || errno == ENODATA) return value;
  // Where there are no ACLs the mode decides, just as for a file that has none.
  if (errno == EOPNOTSUPP && std::string_view(name).starts_with("system.posix_acl_")) return value;
  fail("read an attribute of");
}

std::string SourceFile::list_xattrs() const {
  const auto names = fetch_xattr_bytes(
      [&](std::string& out) { return environment_->list_xattrs(fd_.get(), out); });
  if (!names && errno != EOPNOTSUPP) fail("list the attributes of");
  return names.value_or("");
}

bool SourceFile::allows(int access) const {
  if (environment_->check_access(fd_.get(), access) == 0) return true;
  if (errno != EACCES && errno != EROFS && errno != EPERM) fail("examine");
  return false;
}

bool SourceFile::try_lock_whole(int flock_operation) const {
  if (environment_->lock_whole(fd_.get(), flock_operation | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock");
  return false;
}

bool SourceFile::try_lock_range(struct flock range) const {
  range.l_pid = 0;
  if (environment_->lock_range(fd_.get(), F_OFD_SETLK, range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail("lock");
  return false;
}

struct flock SourceFile::find_conflict(struct flock range) const {
  range.l_pid = 0;
  if (environment_->lock_range(fd_.get(), F_OFD_GETLK, range) != 0) fail("find the locks of");
  return range;
}

}  // namespace sievefs
