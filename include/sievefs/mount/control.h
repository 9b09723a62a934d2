#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdint>
#include <string>

namespace sievefs {

// Commands reach a mount through ioctls on its root.

// An answer can be longer than one ioctl can carry. A page of offset 0 asks anew, with its text as
// the question.
struct ControlPage {
  uint64_t offset = 0;
  uint64_t total = 0;
  std::array<char, 4080> text{};
};

inline constexpr unsigned kStatusCommand = _IOWR('s', 0xe0, ControlPage);
inline constexpr unsigned kSyncCommand = _IO('s', 0xe1);
inline constexpr unsigned kReloadCommand = _IOWR('s', 0xe2, ControlPage);
inline constexpr unsigned kExplainCommand = _IOWR('s', 0xe3, ControlPage);

// Commands open the root with this flag, which has no other meaning for a directory. The daemon
// then does not revalidate the root's entries, so that `status` works while the source is stalled.
inline constexpr int kControlOpenFlag = O_DSYNC;

// All throw Error.
std::string request_status(const std::string& mountpoint);  // JSON.
void request_sync(const std::string& mountpoint);
void request_reload(const std::string& mountpoint);

// Whether the path is visible, and what follows that word.
std::pair<bool, std::string> request_explanation(const std::string& mountpoint,
                                                 const std::string& path);

}  // namespace sievefs
