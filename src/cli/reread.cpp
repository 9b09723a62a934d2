#include "sievefs/cli/reread.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/config/command_line.h"
#include "sievefs/config/option_files.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {

std::function<MountSettings()> make_rereader(const Settings& settings) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const std::string directory = fs::current_path(ignored);
  const std::string place =
      fs::weakly_canonical(fs::absolute(settings.mount.mountpoint, ignored), ignored);
  if (place == fs::weakly_canonical(fs::absolute(settings.selection.source, ignored), ignored)) {
    keep_way_beneath(place);
  }
  // A descriptor keeps its disk busy, so one is held only where the view will be in the way.
  const bool is_covered = path_below(place, directory).has_value();
  auto held = std::make_shared<UniqueFd>(is_covered ? ::open(".", O_PATH | O_CLOEXEC) : -1);

  return [directory, held, words = settings.words, mountpoint = settings.mount.mountpoint,
          roots = settings.selection.filter.roots] {
    const UniqueFd before(::open(".", O_PATH | O_CLOEXEC));
    // If it has gone, files with absolute paths can still be read.
    if ((*held ? ::fchdir(held->get()) : ::chdir(directory.c_str())) != 0 && ::chdir("/") != 0) {
      throw_errno("enter", directory);
    }
    const absl::Cleanup go_back = [&] { std::ignore = ::fchdir(before.get()); };
    MountSettings fresh = mount_settings_of(parse_words(words));
    fresh.options.mountpoint = mountpoint;
    fresh.selection.filter.roots = roots;
    return fresh;
  };
}

}  // namespace sievefs
