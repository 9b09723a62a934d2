#include "sievefs/mount/mount.h"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <thread>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "sievefs/base/error.h"
#include "sievefs/mount/mountpoint.h"
#include "sievefs/mount/operations.h"
#include "sievefs/mount/request_loop.h"
#include "sievefs/mount/session.h"
#include "sievefs/source/kernel_version.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

// Each file that a client has open takes one of our descriptors.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// The kernel itself keeps others out of root's mount, which is all that allow_root would ask.
void simplify_for_root(std::vector<std::string>& fuse_options) {
  if (::getuid() == 0 && std::erase(fuse_options, "allow_root") > 0) {
    std::erase(fuse_options, "allow_other");
  }
}

// Threads started later inherit the mask.
UniqueFd take_over_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&signals, number);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  return UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC));
}

// The kernel starts with a root that has no permissions, and discards attributes that cross an
// invalidation. A first visitor must not be the one to meet that.
void fetch_root_attributes(const std::string& mountpoint) {
  struct stat root{};
  while (::stat(mountpoint.c_str(), &root) == 0 && root.st_nlink < 2 &&
         is_view_mountpoint(mountpoint)) {
  }
}

// A reload can wait on the source, and so must not be the main thread's work.
void reload_soon(Reloader& reloader) {
  std::thread([&reloader] {
    try {
      reloader.reload();
    } catch (const Error&) {
      // It has been logged, and `status` shows it.
    }
  }).detach();
}

void serve_until_told(Handlers& handlers, RequestLoop& loop, const UniqueFd& signals) {
  std::array<pollfd, 2> waits{{{loop.ended_fd(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  for (std::string known;;) {
    if (::poll(waits.data(), waits.size(), 1000) > 0) {
      signalfd_siginfo signal{};
      if (waits[0].revents != 0 || ::read(signals.get(), &signal, sizeof signal) < 0 ||
          signal.ssi_signo != SIGHUP) {
        return;
      }
      reload_soon(handlers.parts.reloader);
    }
    loop.fail_reads_of_terminating_callers();
    handlers.parts.cache.tidy();
    handlers.parts.splits.tidy();
    std::string clash = handlers.control.describe_clash();
    if (!clash.empty() && known.empty()) spdlog::error("{}", clash);
    known = std::move(clash);
  }
}

// Any thread may be stuck in the source, so none is waited for and nothing is destroyed.
[[noreturn]] void end_process(int status) {
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  ::_exit(status);
}

// An old size from a remote source's cache fails a split loudly, and the next plan is exact. But
// where members may grow, it would only shorten the split.
bool needs_exact_scan(const PlanOptions& plan) {
  return std::ranges::any_of(plan.pools,
                             [](const Packing& pool) { return pool.records.append_only; });
}

// The view is worth having without a plan, unless the options themselves are at fault.
FirstPlan make_first_plan(SplitsDirectory& splits) try {
  return {splits.current_plan(), {}};
} catch (const UnfitOptions& error) {
  return {nullptr, error.what()};
} catch (const UsageError&) {
  throw;
} catch (const Error& error) {
  return {nullptr, error.what()};
}

SplitsDirectory::Options make_splits_options(const View& view, Updater& updater,
                                             const Index& index) {
  return {.catch_up =
              [&](bool is_for_listing) {
                view.catch_up_everywhere(is_for_listing);
                updater.apply_hard_link_changes();
              },
          .apply_rule_events =
              [&](bool includes_remote) { updater.apply_rule_events(includes_remote); },
          .index = &index,
          .must_be_whole = true};
}

// Returns once the kernel knows of all earlier changes, in `.splits` too.
void flush_view(Handlers& handlers) {
  handlers.splits.invalidate_revoked();
  std::vector<NodeId> directories;
  for (fuse_ino_t id = SplitsDirectory::kRoot; SplitsDirectory::is_directory(id); ++id) {
    directories.push_back(SplitsHandlers::kRoot + id);
  }
  handlers.parts.cache.flush(directories);
}

}  // namespace

void serve_mount(const MountSettings& settings, const MountEvents& events) {
  raise_descriptor_limit();
  MountOptions options = settings.options;
  simplify_for_root(options.fuse_options);
  options.mountpoint = prepare_mountpoint(options.mountpoint);
  std::vector<MountEntry> mounts = read_mount_table();
  Catalog catalog(settings.selection,
                  options.immutable ? Catalog::Use::kImmutableView : Catalog::Use::kLiveView);
  catalog.source.prepare_for_view(options.mountpoint);
  const Guardian guardian;
  std::optional<Handlers> handlers;
  const PermissionCheck check = choose_permission_check(options, catalog.source);
  if (check != PermissionCheck::kSource) options.fuse_options.emplace_back("default_permissions");
  Session session(catalog.source.path(), options.fuse_options, operations(), &handlers);

  // An age slides even where the source stands still.
  const bool has_ages = !catalog.filter.get()->ages().empty();
  std::optional<WatchTable> watches;
  if (!options.immutable || has_ages) watches.emplace(catalog.source, catalog.index);
  const Timestamp scanned_at = catalog.source.now();
  const auto began = SteadyClock::now();
  const ScanSummary summary =
      catalog.scan(watches ? &*watches : nullptr, events.progress, needs_exact_scan(settings.plan));
  const Monitor::Options pacing{options.rescan, SteadyClock::now() - began};
  if (!has_ages && catalog.source.has_only_images()) watches.reset();
  if (watches) check_kernel_supports_live_view();

  Updater updater(catalog, watches ? &*watches : nullptr, scanned_at, pacing.remote_lifetime());
  std::optional<Monitor> monitor;
  if (watches) monitor.emplace(catalog, *watches, updater, pacing, std::move(mounts));
  const View view(catalog, updater, watches.has_value());
  SplitsDirectory splits(std::make_shared<Planner>(catalog, settings.plan),
                         make_splits_options(view, updater, catalog.index));
  FirstPlan first_plan = events.wants_first_plan ? make_first_plan(splits) : FirstPlan();

  const UniqueFd signals = take_over_signals();
  FuseKernel kernel(session.get());
  KernelCache cache(kernel, view, catalog.index, catalog.source);
  RecentErrors errors;
  const auto flush = [&] { flush_view(*handlers); };
  Reloader reloader({catalog, updater, view, splits, flush}, settings, events.reread);
  handlers.emplace(
      ControlHandlers::Parts{options, catalog, view, updater, monitor ? &*monitor : nullptr, splits,
                             cache, errors, reloader, flush},
      kernel, check);
  if (const std::string clash = handlers->control.describe_clash(); !clash.empty()) {
    throw UsageError(clash);
  }
  const uint64_t device = session.mount(options.mountpoint, guardian);
  kernel.try_passthrough();
  catalog.source.read_mounts(device);
  const auto loop = std::make_unique<RequestLoop>(session.get(), guardian, [&] {
    return cache.is_prefetching() || handlers->splits.is_reading_ahead();
  });
  int status = 0;
  try {
    catalog.index.write()->add_observer(&handlers->splits);
    loop->start();
    fetch_root_attributes(options.mountpoint);
    if (monitor) monitor->start();
    events.ready(catalog, summary, std::exchange(first_plan, {}));
    serve_until_told(*handlers, *loop, signals);
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    status = 1;
  }
  if (events.on_shutdown) events.on_shutdown(session.is_disconnected());
  detach_view(device, options.mountpoint);
  guardian.dismiss_if_idle(fuse_session_fd(session.get()));
  end_process(status);
}

}  // namespace sievefs
