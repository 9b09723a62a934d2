#include "sievefs/mount/reloader.h"

#include <spdlog/spdlog.h>

#include <filesystem>

namespace sievefs {
namespace {

std::string working_directory() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

}  // namespace

Reloader::Reloader(Parts parts, MountSettings settings, std::function<MountSettings()> reread)
    : parts_(std::move(parts)),
      reread_(std::move(reread)),
      first_directory_(working_directory()),
      settings_(std::move(settings)) {}

void Reloader::apply(MountSettings settings) {
  auto filter = std::make_shared<const PathFilter>(settings.selection.filter);
  if (!filter->ages().empty() && !parts_.view.is_live()) {
    throw UsageError(
        "an immutable view cannot take on a sliding age; give a date, or mount it again");
  }
  settings.plan.directory = first_directory_;
  if (std::error_code ignored;
      std::filesystem::is_fifo(settings.plan.hadoop.locations_file, ignored)) {
    throw UsageError("the locations came from a pipe, which cannot be read again");
  }
  auto planner = std::make_shared<Planner>(parts_.catalog, filter, settings.plan);
  parts_.splits.replace_planner(std::move(planner), [&] {
    parts_.catalog.filter.set(filter);
    parts_.updater.apply_new_rules(filter->ages());
  });
  parts_.flush();
  settings_ = std::move(settings);
  note_failure({});
  spdlog::info("the rules have been reloaded");
}

void Reloader::reload() try {
  const MutexLock lock(mutex_);
  MountSettings settings = reread_();
  if (settings.options != settings_.options ||
      settings.selection.follow_links != settings_.selection.follow_links) {
    throw UsageError("--follow and the options of the mount itself cannot change; mount it again");
  }
  apply(std::move(settings));
} catch (const Error& error) {
  note_failure(error.what());
  throw;
}

void Reloader::note_failure(std::string failure) {
  if (!failure.empty()) failure = "the old rules stay in force: " + failure;
  const MutexLock lock(failure_mutex_);
  if (!failure.empty() && failure != failure_) spdlog::error("{}", failure);
  failure_ = std::move(failure);
}

std::string Reloader::failure() const {
  const MutexLock lock(failure_mutex_);
  return failure_;
}

}  // namespace sievefs
