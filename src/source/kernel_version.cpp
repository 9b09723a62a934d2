#include "sievefs/source/kernel_version.h"

#include <sys/utsname.h>

#include <algorithm>
#include <compare>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string>

#include "sievefs/base/error.h"

namespace sievefs {
namespace {

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  friend auto operator<=>(const Version&, const Version&) = default;
};

struct RunningKernel {
  std::string release;
  Version version;
  int build_year = 0;  // 0 if unknown.
};

std::string read_first_line(const char* path, const char* fallback) {
  std::ifstream file(path);
  std::string line;
  return std::getline(file, line) ? line : fallback;
}

// `build` ends with a date, as in "Mon Jul 10 16:07:21 UTC 2023" or Debian's "(2023-05-12)".
int parse_build_year(const std::string& build) {
  std::istringstream last_word(build.substr(build.find_last_of(" (") + 1));
  int year = 0;
  last_word >> year;
  return year;
}

// /proc is preferred because `setarch --uname-2.6` changes the release that uname reports.
RunningKernel read_running_kernel() {
  utsname names{};
  ::uname(&names);
  RunningKernel kernel{
      read_first_line("/proc/sys/kernel/osrelease", names.release),
      {},
      parse_build_year(read_first_line("/proc/sys/kernel/version", names.version))};
  char dot = 0;
  std::istringstream(kernel.release) >> kernel.version.major >> dot >> kernel.version.minor >>
      dot >> kernel.version.patch;
  return kernel;
}

const RunningKernel& get_running_kernel() {
  static const RunningKernel kernel = read_running_kernel();
  return kernel;
}

// Whether the kernel has a fix that is in `mainline` and in the stable releases of `backports`.
// Distributions keep the patch level at 0, so their builds of these series count as fixed from
// `first_year`, the year after the backports.
bool has_fix(Version mainline, std::initializer_list<Version> backports, int first_year) {
  const auto& [release, version, build_year] = get_running_kernel();
  return version >= mainline || std::ranges::any_of(backports, [&](const Version& backport) {
           return version.major == backport.major && version.minor == backport.minor &&
                  (version.patch == 0 ? build_year >= first_year : version.patch >= backport.patch);
         });
}

}  // namespace

void check_kernel_supports_live_view() {
  // The fix is "fuse: fix attr version comparison in fuse_read_update_size()". No stable release of
  // 5.14 has it; that series is listed for RHEL 9, which takes FUSE from later versions.
  constexpr int kNoStableRelease = 1000;
  if (has_fix({5, 16}, {{5, 10, 179}, {5, 14, kNoStableRelease}, {5, 15, 109}}, 2024)) return;
  throw Error(ENOSYS, "Linux " + get_running_kernel().release +
                          " can return NUL bytes from a FUSE file that shrinks; use Linux 5.16, "
                          "5.15.109 or 5.10.179 or later, or a distribution's update from 2024 or "
                          "later, or give --immutable and no age limit");
}

bool kernel_zero_fills_stored_pages() {
  // The fix is "fuse: Initialize beyond-EOF page contents before setting uptodate".
  static const bool is_fixed =
      has_fix({6, 11}, {{5, 10, 225}, {5, 15, 166}, {6, 1, 107}, {6, 6, 48}, {6, 10, 7}}, 2025);
  return is_fixed;
}

bool kernel_has_large_fuse_folios() { return get_running_kernel().version >= Version{7, 4}; }

}  // namespace sievefs
