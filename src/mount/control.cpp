#include "sievefs/mount/control.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/mount/mountpoint.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

[[noreturn]] void fail(const std::string& mountpoint, unsigned command = 0) {
  const int error = errno;
  std::string problem = describe_errno(error);
  if (shows_dead_daemon(error)) problem = "its daemon has died; mount it again";
  if (error == EPERM) {
    problem = command == kReloadCommand ? "only the user who mounted it may reload it"
                                        : "only its owner and root may ask";
  }
  if (error == ENOTTY) problem = "its daemon is of an earlier release; mount it again";
  throw Error(error,
              fmt::format("cannot ask the view at '{}': {}", printable(mountpoint), problem));
}

UniqueFd open_root(const std::string& mountpoint) {
  UniqueFd root(::open(mountpoint.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | kControlOpenFlag));
  if (!root) fail(mountpoint);
  // Another filesystem could give our ioctls some other meaning.
  if (!is_view_mountpoint(std::filesystem::read_symlink(path_of_descriptor(root.get())))) {
    throw Error(EINVAL, fmt::format("'{}' is not the mountpoint of a view; `findmnt -t "
                                    "fuse.sievefs` lists those",
                                    printable(mountpoint)));
  }
  return root;
}

std::string ask(const std::string& mountpoint, unsigned command, std::string_view question = {}) {
  const UniqueFd root = open_root(mountpoint);
  std::string text;
  ControlPage page;
  if (question.size() >= page.text.size()) {
    throw UsageError(quote(question) + " is too long to ask a mount about");
  }
  question.copy(page.text.data(), question.size());
  do {
    page.offset = text.size();
    if (::ioctl(root.get(), command, &page) != 0) fail(mountpoint, command);
    text.append(page.text.data(), std::min(page.text.size(), page.total - text.size()));
  } while (text.size() < page.total);
  return text;
}

}  // namespace

std::string request_status(const std::string& mountpoint) {
  return ask(mountpoint, kStatusCommand);
}

void request_reload(const std::string& mountpoint) {
  const std::string failure = ask(mountpoint, kReloadCommand);
  if (!failure.empty()) throw UsageError(failure);
}

std::pair<bool, std::string> request_explanation(const std::string& mountpoint,
                                                 const std::string& path) {
  const std::string answer = ask(mountpoint, kExplainCommand, path);
  return {answer.starts_with('+'), answer.substr(1)};
}

void request_sync(const std::string& mountpoint) {
  const UniqueFd root = open_root(mountpoint);
  if (::ioctl(root.get(), kSyncCommand) == 0) return;
  if (errno != EIO) fail(mountpoint);
  throw Error(EIO, fmt::format("part of the source cannot be read; `sievefs status {}` says which",
                               printable(mountpoint)));
}

}  // namespace sievefs
