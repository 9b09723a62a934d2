#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/log.h"
#include "sievefs/config/command_line.h"
#include "sievefs/mount/control.h"

namespace sievefs {
namespace {

int run(const Settings& settings) {
  spdlog::set_level(settings.log_level);
  if (settings.help || settings.version) return run_help(settings);
  switch (settings.command) {
    case Command::kMount:
      return run_mount(settings);
    case Command::kLs:
      return run_ls(settings);
    case Command::kExplain:
      return run_explain(settings);
    case Command::kPlan:
      return run_plan(settings);
    case Command::kCat:
      return run_cat(settings);
    case Command::kStatus:
      return run_status(settings);
    case Command::kExec:
      return run_exec(settings);
    case Command::kReload:
      request_reload(settings.mount.mountpoint);
      break;
    case Command::kSync:
      request_sync(settings.mount.mountpoint);
  }
  return 0;
}

// Or a file of ours could take the number of a closed stream, and be written to or replaced.
void reserve_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace
}  // namespace sievefs

int main(int count, char** words) {
  using namespace sievefs;
  reserve_standard_streams();
  std::signal(SIGPIPE, SIG_DFL);  // `| head` ends us quietly, whatever we inherited.
  log_to_stderr();
  try {
    return run(parse_command_line({words + 1, words + count}));
  } catch (const UsageError& error) {
    spdlog::error("{}", error.what());
    return 2;
  } catch (const Error& error) {
    spdlog::error("{}", error.what());
  } catch (const std::exception& error) {
    spdlog::error("{}", printable(error.what()));
  }
  return 1;
}
