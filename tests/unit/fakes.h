#pragma once

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/cache/kernel.h"
#include "sievefs/source/environment.h"

namespace sievefs {

// The real system, but for the calls that a test makes fail, stall or come back short.
class FaultyEnvironment : public Environment {
 public:
  // Counting from now, the call at `position` fails, and so do all later ones if it `lasts`.
  void fail(int position, int error, bool lasts) {
    calls_ = 0;
    failures_ = 0;
    error_ = error;
    last_ = lasts ? kNever : position;
    first_ = position;
  }
  void heal() { first_ = kNever; }
  bool has_failed() const { return failures_ > 0; }

  void shorten_reads_to(size_t most) { longest_read_ = most; }
  void skip_ahead(std::chrono::seconds span) { seconds_ahead_ += span.count(); }

  // The next stat of this name looks at the source, and then waits for resume() before it returns.
  void stall_after_stat_of(const std::string& name) {
    const MutexLock lock(mutex_);
    stalling_name_ = name;
    is_resumed_ = false;
  }
  void wait_until_stalled() {
    const MutexLock lock(mutex_);
    while (!stalling_name_.empty()) changed_.wait(mutex_);
  }
  void resume() {
    const MutexLock lock(mutex_);
    is_resumed_ = true;
    changed_.notify_all();
  }

  Timestamp now() override { return Environment::now() + std::chrono::seconds(seconds_ahead_); }

  int open(int directory_fd, const char* path, int flags, uint64_t resolve) override {
    return fails() ? -1 : Environment::open(directory_fd, path, flags, resolve);
  }
  int stat(int fd, const char* name, int flags, struct statx& found) override {
    const int result = fails() ? -1 : Environment::stat(fd, name, flags, found);
    if (result == 0 && (flags & AT_STATX_DONT_SYNC) == 0) stall_if_wanted(name);
    return result;
  }
  int stat_filesystem(int fd, struct statfs& found) override {
    return fails() ? -1 : Environment::stat_filesystem(fd, found);
  }
  int read_inode_flags(int fd, int& flags) override {
    return fails() ? -1 : Environment::read_inode_flags(fd, flags);
  }
  ssize_t list(int fd, std::span<char> buffer) override {
    // A few entries at a time, so that a listing can fail halfway.
    return fails() ? -1 : Environment::list(fd, buffer.first(128));
  }
  ssize_t read_link(int fd, const char* name, std::span<char> buffer) override {
    return fails() ? -1 : Environment::read_link(fd, name, buffer);
  }
  ssize_t read(int fd, uint64_t offset, std::span<char> buffer, int flags) override {
    buffer = buffer.first(std::min<size_t>(buffer.size(), longest_read_));
    return fails() ? -1 : Environment::read(fd, offset, buffer, flags);
  }
  ssize_t splice(int fd, uint64_t offset, int pipe_fd, size_t length) override {
    length = std::min<size_t>(length, longest_read_);
    return fails() ? -1 : Environment::splice(fd, offset, pipe_fd, length);
  }

 private:
  static constexpr int kNever = std::numeric_limits<int>::max();

  bool fails() {
    const int position = calls_++;
    if (position < first_ || position > last_) return false;
    ++failures_;
    errno = error_;
    return true;
  }

  void stall_if_wanted(std::string_view name) {
    const MutexLock lock(mutex_);
    if (stalling_name_.empty() || name != stalling_name_) return;
    stalling_name_.clear();
    changed_.notify_all();
    while (!is_resumed_) changed_.wait(mutex_);
  }

  std::atomic<int> calls_ = 0;
  std::atomic<int> failures_ = 0;
  std::atomic<int> first_ = kNever;
  std::atomic<int> last_ = kNever;
  std::atomic<int> error_ = 0;
  std::atomic<size_t> longest_read_ = std::numeric_limits<size_t>::max();
  std::atomic<int64_t> seconds_ahead_ = 0;

  Mutex mutex_;
  Condition changed_;
  std::string stalling_name_ ABSL_GUARDED_BY(mutex_);
  bool is_resumed_ ABSL_GUARDED_BY(mutex_) = true;
};

// A kernel that only takes notes.
class FakeKernel : public Kernel {
 public:
  // What it was told since the last call.
  std::vector<std::string> take_calls() {
    const MutexLock lock(mutex_);
    return std::exchange(calls_, {});
  }

  // The bytes of the latest store.
  std::string stored() {
    const MutexLock lock(mutex_);
    return stored_;
  }

  bool drop_attributes(NodeId /*id*/) override { return note("drop attributes"); }
  bool drop_pages(NodeId /*id*/) override { return note("drop pages"); }
  void drop_name(NodeId /*directory*/, const std::string& name) override { note("drop " + name); }
  bool store(NodeId /*id*/, uint64_t offset, std::span<const char> bytes) override {
    note("store " + std::to_string(offset) + "-" + std::to_string(offset + bytes.size()));
    const MutexLock lock(mutex_);
    stored_.assign(bytes.begin(), bytes.end());
    return true;
  }
  const char* passthrough_obstacle() override { return "it is a fake"; }
  BackingId start_passthrough(int /*fd*/) override { return 0; }
  void stop_passthrough(BackingId /*id*/) override {}

 private:
  bool note(std::string call) {
    const MutexLock lock(mutex_);
    calls_.push_back(std::move(call));
    return true;
  }

  Mutex mutex_;
  std::vector<std::string> calls_ ABSL_GUARDED_BY(mutex_);
  std::string stored_ ABSL_GUARDED_BY(mutex_);
};

// A folder that goes with this object.
class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "sievefs-unit-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make a folder");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ + '/' + name; }

  void write(const std::string& name, const std::string& text,
             std::ios::openmode mode = std::ios::trunc) const {
    std::filesystem::create_directories((*this / name).parent_path());
    std::ofstream(*this / name, mode) << text;
  }

 private:
  std::string path_;
};

}  // namespace sievefs
