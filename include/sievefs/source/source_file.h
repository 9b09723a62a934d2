#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sievefs/base/unique_fd.h"
#include "sievefs/source/environment.h"
#include "sievefs/source/file_stat.h"

namespace sievefs {

// The kernel-internal ENOTSUPP, which NFS can return to user space in place of EOPNOTSUPP.
inline constexpr int kKernelEnotsupp = 524;

// How far to trust the attributes that a remote filesystem has cached.
enum class Freshness {
  kCached,  // Never wait for a server, which could be stuck, or be this process.
  kUsual,   // As for any program.
  kExact,   // Always ask the server.
};

// An open file or directory of the source. Safe to share between threads. Calls throw Error, with
// the source's own code, naming the file.
class SourceFile {
 public:
  // The path is "/" plus the path below SOURCE, and serves only for messages.
  SourceFile(Environment& environment, UniqueFd fd, std::string_view path)
      : environment_(&environment), fd_(std::move(fd)), path_(path) {}

  const std::string& path() const { return path_; }

  // Only to hand the file to the kernel: for a watch, or for passthrough.
  int descriptor() const { return fd_.get(); }

  // The same file opened anew, so that it has locks of its own.
  SourceFile reopen() const;

  // The same file, for its attributes alone. To its filesystem, that does not count as open.
  SourceFile reopen_for_metadata() const;

  // Whether it cannot be opened with O_DIRECT, as on ramfs and squashfs.
  bool refuses_direct_io() const;

  FileStat stat(Freshness freshness = Freshness::kExact) const;

  // Nothing if the filesystem keeps no birth time.
  std::optional<Timestamp> get_birth_time() const;

  // Of a name in this directory, without following a link. Nothing if there is no such name.
  std::optional<FileStat> stat_entry(const char* name, Freshness freshness) const;

  // The text of a link in this directory. Nothing if there is no such link.
  std::optional<std::string> read_link(const char* name) const;

  // All of a small file. EFBIG if it is over the limit.
  std::string read_all(uint64_t limit) const;

  // Whether this directory has the flag that makes it ignore case.
  bool ignores_case() const;

  // Whether its filesystem can say where on a disk it lies. An overlay asks the layer that has it.
  bool lies_on_a_disk() const { return environment_->count_extents(fd_.get()) >= 0; }

  // The directory's next records, as getdents64 gives them; none at the end.
  std::span<const char> list(std::span<char> buffer) const;

  // Fills `buffer` from `offset`; less only at the end of the file.
  size_t read(uint64_t offset, std::span<char> buffer) const;

  // These three are shortcuts. They never throw, and read() meets whatever made them fail.
  bool read_if_in_memory(std::span<char> buffer) const;
  bool splice_to(int pipe_fd, uint64_t offset, size_t length) const;
  void prefetch() const { environment_->prefetch(fd_.get()); }

  // As lseek. For SEEK_DATA and SEEK_HOLE, nothing past the end of the file.
  std::optional<uint64_t> seek(off_t offset, int whence) const;

  // Nothing if the file lacks it. EOPNOTSUPP if the filesystem has none of its kind, but for ACLs.
  std::optional<std::string> read_xattr(const char* name) const;

  // The names, each ended by a NUL.
  std::string list_xattrs() const;

  // Whether this process may use it so; `access` is made of R_OK, W_OK and X_OK.
  bool allows(int access) const;

  // Neither waits: false if someone else has a conflicting lock.
  bool try_lock_whole(int flock_operation) const;
  bool try_lock_range(struct flock range) const;

  // The lock that stands in the way of this one; its type is F_UNLCK if there is none.
  struct flock find_conflict(struct flock range) const;

 private:
  UniqueFd open_again(int flags) const;
  SourceFile reopen_with(int flags) const;
  [[noreturn]] void fail(std::string_view action, std::string_view name = {}) const;

  Environment* environment_;
  UniqueFd fd_;
  std::string path_;
};

// A file, and its attributes just after it was opened.
struct OpenFile {
  SourceFile file;
  FileStat stat;
};

}  // namespace sievefs
