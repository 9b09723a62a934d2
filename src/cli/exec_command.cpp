#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/report.h"
#include "sievefs/cli/reread.h"
#include "sievefs/mount/mount.h"
#include "sievefs/mount/temporary_mountpoint.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

constexpr int kReady = SIGUSR1;

// While one exists, the signals that concern `exec` wait until it asks for them.
class Signals {
 public:
  Signals() {
    ::sigemptyset(&wanted_);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
      struct sigaction current{};
      ::sigaction(number, nullptr, &current);
      if (current.sa_handler != SIG_IGN) ::sigaddset(&wanted_, number);
    }
    for (const int number : {SIGCHLD, kReady}) ::sigaddset(&wanted_, number);
    std::signal(SIGCHLD, SIG_DFL);
    ::sigprocmask(SIG_BLOCK, &wanted_, &before_);
  }

  siginfo_t next() const {
    siginfo_t signal{};
    while (::sigwaitinfo(&wanted_, &signal) < 0) continue;
    return signal;
  }

  // Returns a descriptor that is readable while next() would not block.
  UniqueFd open_signalfd() const { return UniqueFd(::signalfd(-1, &wanted_, SFD_CLOEXEC)); }

  void restore() const { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t wanted_{};
  sigset_t before_{};
};

pid_t start_child(const Signals& signals) {
  const pid_t child = ::fork();
  if (child < 0) throw_errno("start", "a process");
  if (child == 0) signals.restore();
  return child;
}

// Nothing while it runs.
std::optional<int> find_ending(pid_t child) {
  int status = 0;
  return ::waitpid(child, &status, WNOHANG) == child ? std::optional(status) : std::nullopt;
}

// Does not reap `child`, so its pid stays valid.
bool has_exited(pid_t child) {
  siginfo_t info{};
  return ::waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == child;
}

[[noreturn]] void serve(const Settings& settings, const TemporaryMountpoint& mountpoint,
                        pid_t parent) try {
  // Ctrl-C is for the command, which may need the view while it tidies up.
  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent) ::_exit(1);
  ProgressLine progress;
  const auto ready = [&](const Catalog& catalog, const ScanSummary& summary,
                         const FirstPlan& /*none*/) {
    progress.clear();
    report_scan(catalog, summary, true);
    if (const Totals totals = catalog.index.read()->totals(); totals.files + totals.links == 0) {
      throw Error(ENOENT, "the view is empty, so the command is not run");
    }
    mountpoint.block_covered_directory();
    // Whoever reads the command's output must see its end.
    const UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(null.get(), fd);
    ::kill(parent, kReady);
  };
  // The daemon removes the mountpoint because `exec` itself may have been killed.
  const auto on_shutdown = [&](bool is_disconnected) {
    mountpoint.remove_mountpoint();
    if (is_disconnected) ::_exit(1);
  };
  serve_mount(mount_settings_of(settings),
              {progress.counter(), ready, make_rereader(settings), false, on_shutdown});
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  ::_exit(dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1);
}

// The statuses are those of a shell.
[[noreturn]] void become(std::vector<std::string> program, const std::string& view) {
  std::vector<char*> words(program.size() + 1);
  std::ranges::transform(program, words.begin(), [](std::string& word) { return word.data(); });
  std::error_code ignored;
  ::setenv("OLDPWD", std::filesystem::current_path(ignored).c_str(), 1);
  ::setenv("PWD", view.c_str(), 1);
  if (::chdir(view.c_str()) == 0) ::execvp(words[0], words.data());
  const int error = errno;
  spdlog::error("cannot run {} in the view: {}", quote(program[0]), describe_errno(error));
  ::_exit(error == ENOENT ? 127 : 126);
}

// Forwards signals to `command` until it exits, and returns its wait status. If the view is
// unmounted meanwhile, `daemon` is stopped, so that accesses through open directories fail too.
int wait_for_command(pid_t command, pid_t daemon, const TemporaryMountpoint& mountpoint,
                     const Signals& signals) {
  const UniqueFd signal_fd = signals.open_signalfd();
  const UniqueFd mount_table(::open(kMountTablePath, O_RDONLY | O_CLOEXEC));
  // The first iteration checks for an unmount that preceded the open.
  std::array<pollfd, 2> events{
      {{signal_fd.get(), POLLIN, 0}, {mount_table.get(), POLLPRI, POLLPRI}}};
  for (;; ::poll(events.data(), events.size(), -1)) {
    if (events[1].revents != 0 && !mountpoint.has_view()) {
      mountpoint.remove_mountpoint();
      ::kill(daemon, SIGTERM);
      events[1] = {-1, 0, 0};
    }
    if (signal_fd && events[0].revents == 0) continue;
    const siginfo_t signal = signals.next();
    if (const std::optional<int> status = find_ending(command)) return *status;
    // The kernel would go on serving a dead view from its caches.
    if (has_exited(daemon)) mountpoint.remove_mountpoint();
    // What the terminal sends reaches the command by itself.
    if (signal.si_signo != SIGCHLD && (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP)) {
      ::kill(command, signal.si_signo);
    }
  }
}

// Gives a status as from waitpid().
int run_in_view(const Settings& settings, const TemporaryMountpoint& mountpoint,
                const Signals& signals) {
  const pid_t self = ::getpid();
  const pid_t daemon = start_child(signals);
  if (daemon == 0) serve(settings, mountpoint, self);
  int daemon_status = 0;
  absl::Cleanup end_daemon = [&] {
    ::kill(daemon, SIGTERM);
    ::waitpid(daemon, &daemon_status, 0);
  };
  for (siginfo_t signal = signals.next(); signal.si_signo != kReady || signal.si_pid != daemon;
       signal = signals.next()) {
    if (signal.si_signo != SIGCHLD) return W_EXITCODE(0, signal.si_signo);
    if (const std::optional<int> status = find_ending(daemon)) {
      std::move(end_daemon).Cancel();
      return W_EXITCODE(WIFEXITED(*status) && WEXITSTATUS(*status) != 0 ? WEXITSTATUS(*status) : 1,
                        0);
    }
  }

  const pid_t command = start_child(signals);
  if (command == 0) become(settings.program, settings.mount.mountpoint);
  const int command_status = wait_for_command(command, daemon, mountpoint, signals);
  const bool was_mounted = mountpoint.has_view();
  std::move(end_daemon).Invoke();
  if (was_mounted && daemon_status == 0) return command_status;
  spdlog::error("the view ended before the command did: {}",
                WIFSIGNALED(daemon_status)
                    ? "its daemon was killed by signal " + std::to_string(WTERMSIG(daemon_status))
                    : "it was unmounted, or its daemon was stopped");
  return command_status != 0 ? command_status : W_EXITCODE(1, 0);
}

}  // namespace

int run_exec(const Settings& settings) {
  const Signals signals;
  Settings own = settings;
  const TemporaryMountpoint mountpoint;
  own.mount.mountpoint = mountpoint.get_path();
  absl::Cleanup remove_mountpoint = [&] { mountpoint.remove_mountpoint(); };
  const int status = run_in_view(own, mountpoint, signals);
  std::move(remove_mountpoint).Invoke();
  if (WIFEXITED(status)) return WEXITSTATUS(status);

  // A shell breaks off its loop only if its own child was ended by the signal.
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(status), SIG_DFL);
  signals.restore();
  std::raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace sievefs
