#include "sievefs/splits/export.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <random>
#include <utility>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/parallel.h"
#include "sievefs/plan/plan_json.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;

// While one exists, a signal that would end the process is only noted. The destructor raises it
// again, so whoever waits for the process still sees what ended it.
class DeferredSignals {
 public:
  DeferredSignals() {
    struct sigaction note{};
    note.sa_handler = [](int number) { received_ = number; };
    note.sa_flags = SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU}) {
      struct sigaction current{};
      ::sigaction(number, nullptr, &current);
      if (current.sa_handler != SIG_DFL) continue;  // Under nohup, SIGHUP stays ignored.
      ::sigaction(number, &note, nullptr);
      deferred_.push_back(number);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  ~DeferredSignals() {
    std::signal(SIGXFSZ, file_size_handler_);
    for (const int number : deferred_) std::signal(number, SIG_DFL);
    if (const int number = received_.exchange(0)) std::raise(number);
  }

  static void throw_if_received() {
    if (received_ != 0) throw Error(EINTR, "a signal interrupted the export");
  }

 private:
  static inline std::atomic<int> received_ = 0;
  std::vector<int> deferred_;
  // With SIGXFSZ ignored, a write beyond RLIMIT_FSIZE fails with EFBIG.
  const sighandler_t file_size_handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

// The directories above `path` that do not exist, innermost first.
std::vector<fs::path> missing_parents(fs::path path) {
  std::vector<fs::path> missing;
  std::error_code ignored;
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (fs::symlink_status(path, ignored).type() != fs::file_type::not_found) break;
    missing.push_back(path);
  }
  return missing;
}

void write_file(const VirtualFile& file, const fs::path& path, std::string_view shown_name) {
  const UniqueFd out(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!out) throw_errno("write", shown_name);
  std::string block(std::min<uint64_t>(file.size(), 1 << 20), '\0');
  for (uint64_t offset = 0; offset < file.size(); offset += block.size()) {
    DeferredSignals::throw_if_received();
    block.resize(file.read(offset, block));
    write_all(out.get(), block, shown_name);
  }
  ::sync_file_range(out.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

// After all are written, so that they share their trips to the disk.
void make_durable(const std::vector<fs::path>& paths, std::string_view shown_name) {
  constexpr unsigned kFlushesAtOnce = 16;
  std::atomic<size_t> next = 0;
  run_on_threads(std::min<size_t>(kFlushesAtOnce, paths.size()), [&] {
    for (size_t i = next++; i < paths.size(); i = next++) {
      DeferredSignals::throw_if_received();
      const UniqueFd file(::open(paths[i].c_str(), O_RDONLY | O_CLOEXEC));
      if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) throw_errno("write", shown_name);
    }
  });
}

bool is_mountpoint(const fs::path& path) {
  struct statx self{};
  struct statx parent{};
  return ::statx(AT_FDCWD, path.c_str(), 0, 0, &self) == 0 &&
         ::statx(AT_FDCWD, path.parent_path().c_str(), 0, 0, &parent) == 0 &&
         ((self.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
          self.stx_dev_major != parent.stx_dev_major || self.stx_dev_minor != parent.stx_dev_minor);
}

// A mountpoint cannot be replaced by rename(2), so the entries of `draft` are moved up into it.
// plan.json comes last, since a directory is not a plan without it.
void move_into_parent(const fs::path& draft, std::string_view shown_name) {
  const fs::path target = draft.parent_path();
  if (std::ranges::distance(fs::directory_iterator(target)) > 1) {
    throw Error(ENOTEMPTY, fmt::format("'{}' is no longer empty", printable(shown_name)));
  }
  std::vector<fs::path> names;
  for (const auto& entry : fs::directory_iterator(draft)) names.push_back(entry.path().filename());
  std::ranges::partition(names, [](const fs::path& name) { return name != kPlanJsonName; });
  absl::Cleanup remove_moved_entries = [&] {
    std::error_code ignored;
    for (const fs::path& name : names) fs::remove_all(target / name, ignored);
  };
  for (const fs::path& name : names) {
    if (name == kPlanJsonName) make_durable({target}, shown_name);
    if (::rename((draft / name).c_str(), (target / name).c_str()) != 0) {
      throw_errno("create", shown_name);
    }
  }
  std::move(remove_moved_entries).Cancel();
}

// Flushes the entry of `path` in its parent, unless that directory may not be opened for reading.
void sync_directory_entry(const fs::path& path, std::string_view shown_name) {
  const UniqueFd parent(::open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent && ::fsync(parent.get()) != 0 && errno != EINVAL) throw_errno("write", shown_name);
}

}  // namespace

void check_export_target(const std::string& directory) {
  std::error_code ignored;
  if (fs::exists(directory, ignored) &&
      !(fs::is_directory(directory, ignored) && fs::is_empty(directory, ignored))) {
    throw UsageError(fmt::format("'{}' is not an empty directory; give --output a new name",
                                 printable(directory)));
  }
}

void export_splits(SplitsDirectory& splits, const std::string& directory) {
  std::error_code ignored;
  fs::path target = fs::weakly_canonical(fs::absolute(directory), ignored);
  if (!target.has_filename()) target = target.parent_path();
  const DeferredSignals signals;  // It comes first, so that it ends after both clean-ups.
  const std::vector<fs::path> new_parents = missing_parents(target);
  absl::Cleanup remove_parents = [&] {
    for (const fs::path& parent : new_parents) ::rmdir(parent.c_str());
  };
  fs::create_directories(target.parent_path(), ignored);
  const bool targets_mountpoint = is_mountpoint(target);
  const fs::path draft = (targets_mountpoint ? target : target.parent_path()) /
                         fmt::format(".sievefs-{:08x}", std::random_device()());
  if (::mkdir(draft.c_str(), 0777) != 0) throw_errno("create", directory);
  const absl::Cleanup remove_draft = [&] { fs::remove_all(draft, ignored); };
  if (const fs::file_status existing = fs::status(target, ignored); fs::exists(existing)) {
    fs::permissions(draft, existing.permissions(), ignored);
  }

  std::vector<fs::path> written;
  std::vector<SplitsDirectory::Entry> folders = splits.subdirectories();
  folders.push_back({"", SplitsDirectory::kRoot});
  for (const auto& [folder, parent] : folders) {
    if (!SplitsDirectory::rendering_of(parent).is_exported) continue;
    written.push_back(draft / folder);
    if (!folder.empty() && ::mkdir(written.back().c_str(), 0777) != 0) {
      throw_errno("create", directory);
    }
    for (const auto& [name, id] : splits.list(parent)) {
      if (SplitsDirectory::is_directory(id)) continue;
      written.push_back(draft / folder / name);
      write_file(*splits.open(id), written.back(), directory);
    }
  }
  make_durable(written, directory);
  DeferredSignals::throw_if_received();
  if (targets_mountpoint) {
    move_into_parent(draft, directory);
  } else if (::rename(draft.c_str(), target.c_str()) != 0) {
    throw_errno("create", directory);
  }
  std::move(remove_parents).Cancel();
  sync_directory_entry(draft, directory);
  for (const fs::path& parent : new_parents) sync_directory_entry(parent, directory);
}

}  // namespace sievefs
