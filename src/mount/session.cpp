#include "sievefs/mount/session.h"

#include <absl/cleanup/cleanup.h>
#include <absl/functional/function_ref.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

// The guardian implements this option. fusermount3 unmounts only if opening the root fails with
// ENOTCONN, and that open succeeds on an immutable view, for which the kernel sends no OPENDIR.
constexpr std::string_view kAutoUnmount = "auto_unmount";

// The start of what `action` writes to a descriptor, which gets none of it.
std::string capture(int fd, absl::FunctionRef<void()> action) {
  const UniqueFd captured(::memfd_create("captured", MFD_CLOEXEC));
  const UniqueFd original(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  const int flags = ::fcntl(fd, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
  if (!captured || !original) throw_errno("start", "the daemon");
  ::dup3(captured.get(), fd, flags);
  action();
  ::dup3(original.get(), fd, flags);
  std::string bytes(1024, '\0');
  bytes.resize(std::max<ssize_t>(::pread(captured.get(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

// libfuse and fusermount3 explain a failure only on stderr. Returns it as one line.
std::string capture_stderr(absl::FunctionRef<void()> action) {
  std::string text = capture(STDERR_FILENO, action);
  absl::StripAsciiWhitespace(&text);
  return printable(absl::StrReplaceAll(text, {{"\n", "; "}}), Backslashes::kKeep);
}

// Once mounted, libfuse speaks only of failures that we handle.
void log_quietly(fuse_log_level /*level*/, const char* format, va_list arguments) {
  std::array<char, 512> text{};
  if (std::vsnprintf(text.data(), text.size(), format, arguments) < 0) return;
  spdlog::debug("{}", printable(std::string(absl::StripAsciiWhitespace(text.data()))));
}

// Removes the options that libfuse must not see.
std::vector<std::string> select_libfuse_options(const std::vector<std::string>& options) {
  std::vector<std::string> selected;
  for (const std::string& option : options) {
    if (option == "atime") {
      std::erase(selected, "noatime");  // "atime" is the default, and libfuse 3.16 rejects it.
    } else if (option != kAutoUnmount) {
      selected.push_back(option);
    }
  }
  return selected;
}

}  // namespace

Session::Session(const std::string& source, const std::vector<std::string>& options,
                 const fuse_lowlevel_ops& operations, void* handlers)
    : has_auto_unmount_(std::ranges::contains(options, kAutoUnmount)) {
  // With this variable, libfuse 3.18 starts io_uring threads that bypass RequestLoop.
  ::unsetenv("FUSE_URING_ENABLE");
  char* list = nullptr;
  fuse_args arguments{};
  const absl::Cleanup free_both = [&] {
    std::free(list);
    fuse_opt_free_args(&arguments);
  };
  fuse_opt_add_opt_escaped(&list, ("fsname=" + source).c_str());
  for (const std::string& option : select_libfuse_options(options)) {
    fuse_opt_add_opt_escaped(&list, option.c_str());
  }
  fuse_opt_add_opt(&list, "subtype=sievefs,ro,nosuid,nodev");
  for (const char* word : {"sievefs", "-o", static_cast<const char*>(list)}) {
    fuse_opt_add_arg(&arguments, word);
  }
  const std::string complaint = capture_stderr(
      [&] { session_ = fuse_session_new(&arguments, &operations, sizeof operations, handlers); });
  if (session_ == nullptr) throw UsageError(complaint + "; see -o in `man sievefs`");
}

Session::~Session() {
  fuse_session_unmount(session_);
  fuse_session_destroy(session_);
}

uint64_t Session::mount(const std::string& mountpoint, const Guardian& guardian) {
  int result = 0;
  const std::string complaint =
      capture_stderr([&] { result = fuse_session_mount(session_, mountpoint.c_str()); });
  if (result != 0) {
    throw Error(EPERM, fmt::format("cannot mount on '{}': {}", printable(mountpoint), complaint));
  }
  fuse_set_log_func(log_quietly);
  answer_init();
  guardian.guard(fuse_session_fd(session_), has_auto_unmount_ ? mountpoint : "");
  return find_mount(mountpoint).value_or(MountEntry()).device;
}

bool Session::is_disconnected() const {
  pollfd connection{fuse_session_fd(session_), 0, 0};
  return ::poll(&connection, 1, 0) == 1;
}

// Most versions of libfuse forget to ask for parallel lookups, so this adds the flag to their
// reply. Without it, one stuck lookup would hold all others in its directory, beyond any signal.
void Session::answer_init() {
  const int fd = fuse_session_fd(session_);
  std::vector<char> request(kRequestRoom);
  fuse_buf received{};
  received.mem = request.data();
  const ssize_t size = TEMP_FAILURE_RETRY(::read(fd, request.data(), request.size()));
  if (size <= 0) throw_errno("start", "the view");
  received.size = size;
  const uint32_t offered = reinterpret_cast<fuse_init_in&>(request[sizeof(fuse_in_header)]).flags;

  std::string reply = capture(fd, [&] { fuse_session_process_buf(session_, &received); });
  if (reply.size() < sizeof(fuse_out_header) + sizeof(fuse_init_out)) {
    throw Error(EPROTO, "libfuse and the kernel cannot agree on how to mount");
  }
  reinterpret_cast<fuse_init_out&>(reply[sizeof(fuse_out_header)]).flags |=
      offered & FUSE_PARALLEL_DIROPS;
  write_all(fd, reply, "/dev/fuse");
}

}  // namespace sievefs
