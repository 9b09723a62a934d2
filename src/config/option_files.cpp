#include "sievefs/config/option_files.h"

#include <fcntl.h>

#include <filesystem>
#include <map>

#include "sievefs/base/error.h"
#include "sievefs/base/files.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

std::map<std::string, std::string>& remembered() {
  static std::map<std::string, std::string> texts;
  return texts;
}

struct Covered {
  std::string mountpoint;
  UniqueFd directory;
};

Covered& covered() {
  static Covered place;
  return place;
}

std::string read_beneath_view(const std::string& path, uint64_t limit) {
  std::error_code ignored;
  const auto rest = covered().directory
                        ? path_below(covered().mountpoint,
                                     std::filesystem::absolute(path, ignored).lexically_normal())
                        : std::nullopt;
  if (!rest) return read_file(path, limit);
  const UniqueFd file(
      ::openat(covered().directory.get(), ('.' + *rest).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("read", path);
  return read_all(file.get(), path, limit);
}

}  // namespace

void keep_way_beneath(const std::string& mountpoint) {
  covered() = {mountpoint, UniqueFd(::open(mountpoint.c_str(), O_PATH | O_CLOEXEC))};
}

bool can_be_read_again(const std::string& path) {
  std::error_code ignored;
  return path != "-" && !remembered().contains(path) && path != "/dev/stdin" &&
         !std::filesystem::is_fifo(path, ignored);
}

std::string read_option_file(const std::string& path, uint64_t limit) {
  if (can_be_read_again(path)) return read_beneath_view(path, limit);
  if (!remembered().contains(path)) {
    remembered().emplace(
        path, path == "-" ? read_all(0, "standard input", limit) : read_file(path, limit));
  }
  return remembered().at(path);
}

}  // namespace sievefs
