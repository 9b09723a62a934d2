#include "sievefs/mount/control_handlers.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <ranges>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/splits/explain_text.h"

namespace sievefs {
namespace {

uint64_t resident_bytes() {
  uint64_t mapped = 0;
  uint64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * ::sysconf(_SC_PAGESIZE);
}

nlohmann::ordered_json describe_watches(const Updater& updater, const Monitor& monitor) {
  const WatchHealth health = updater.health();
  const auto interval = health.remote > 0 ? updater.remote_lifetime() : monitor.rescan_interval();
  return {{"watched", health.watched},
          {"unwatched", health.unwatched},
          {"remote", health.remote},
          {"overflows", updater.overflows()},
          {"rescans", updater.rescans()},
          {"rescan_seconds", std::chrono::duration<double>(interval).count()}};
}

std::string describe_packing(const PoolPacking& pool) {
  const Packing& packing = pool.packing;
  const RecordOptions& records = packing.records;
  std::string line = fmt::format("pool {}: records {}", pool.name, records.format_name());
  if (records.header_lines > 0) {
    line += fmt::format(", header-lines {}", records.header_lines);
  } else if (records.header) {
    line += ", header";
  }
  for (const OptionalRecordOption& option : kOptionalRecordOptions) {
    const std::string& value = records.*option.value;
    if (!value.empty()) line += fmt::format(", {} {}", option.name, quote(value));
  }
  if (records.append_only) line += ", append-only";
  if (packing.group.is_set()) line += ", group " + quote(packing.group.text());
  if (packing.partition.is_set()) line += ", partition " + quote(packing.partition.text());
  if (packing.shuffle) line += fmt::format(", shuffle {}", *packing.shuffle);
  if (packing.stable) line += ", stable";
  if (!packing.since.empty()) line += ", since " + quote(packing.since);
  return line;
}

std::vector<std::string> describe_packings(const std::vector<PoolPacking>& pools) {
  return pools | std::views::transform(describe_packing) | std::ranges::to<std::vector>();
}

nlohmann::ordered_json describe_errors(RecentErrors& errors) {
  auto all = nlohmann::ordered_json::array();
  for (const RecentErrors::Entry& error : errors.entries()) {
    const absl::Time time = absl::FromUnixSeconds(error.time.seconds);
    all.push_back({{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone())},
                   {"message", printable(error.message, Backslashes::kKeep)},
                   {"count", error.count}});
  }
  return all;
}

}  // namespace

void ControlHandlers::ioctl(fuse_req_t request, fuse_ino_t node, unsigned command,
                            std::string_view input) {
  const bool is_paged =
      input.size() == sizeof(ControlPage) &&
      (command == kStatusCommand || command == kReloadCommand || command == kExplainCommand);
  if (node != kRootNode || !(is_paged || command == kSyncCommand)) {
    fuse_reply_err(request, ENOTTY);
  } else if (!is_from_owner(request) &&
             (fuse_req_ctx(request)->uid != 0 || command == kReloadCommand)) {
    fuse_reply_err(request, EPERM);
  } else if (is_paged) {
    ControlPage page;
    input.copy(reinterpret_cast<char*>(&page), sizeof page);
    send_page(request, command, page);
  } else {
    sync() ? fuse_reply_ioctl(request, 0, nullptr, 0) : fuse_reply_err(request, EIO);
  }
}

std::string ControlHandlers::describe_clash() const {
  const std::string& name = parts_.options.splits_dir;
  const auto tree = parts_.catalog.index.read();
  const NodeId id = tree->find(kRootNode, name);
  if (id == kNoNode || !tree->is_visible(id)) return {};
  return fmt::format(
      "the source's own '{}' clashes with the splits directory; exclude it, or "
      "choose another name with --splits-dir",
      printable(name));
}

std::vector<std::string> ControlHandlers::find_problems(bool has_unreadable) const {
  if (parts_.catalog.source.is_gone()) return {"the source has been deleted or unmounted"};
  std::vector<std::string> problems;
  if (has_unreadable) problems.emplace_back("part of the source cannot be read");
  for (const std::string& path : parts_.updater.find_stuck()) {
    problems.push_back(fmt::format("the source does not answer for '.{}'", printable(path)));
  }
  problems.append_range(parts_.splits.describe_problems());
  if (std::string failure = parts_.reloader.failure(); !failure.empty()) {
    problems.push_back(std::move(failure));
  }
  if (std::string clash = describe_clash(); !clash.empty()) problems.push_back(std::move(clash));
  if (parts_.updater.health().unwatched > 0) {
    problems.emplace_back(
        "some directories are not watched, so changes show late; raise "
        "fs.inotify.max_user_watches or max_user_instances");
  }
  return problems;
}

std::string ControlHandlers::make_status() const {
  const Catalog& catalog = parts_.catalog;
  // No rescan comes to heal what has failed on a remote source.
  const auto failures = catalog.index.read()->failures();
  for (const auto& [id, failure] : failures) {
    if (parts_.monitor != nullptr && parts_.view.is_remote(id)) parts_.updater.recheck_later(id);
  }
  parts_.updater.catch_up_below(kRootNode, Patience::kPassOver);
  const Totals totals = catalog.index.read()->totals();
  const std::vector<std::string> unreadable = describe_unreadable(*catalog.index.read());
  const char* obstacle = parts_.cache.passthrough_obstacle();
  const nlohmann::ordered_json status{
      {"source", printable(catalog.source.path())},
      {"pid", ::getpid()},
      {"files", totals.files},
      {"bytes", totals.bytes},
      {"links", totals.links},
      {"splits", parts_.splits.planned_splits()},
      {"plans", parts_.splits.plans_made()},
      {"rules", catalog.filter.get()->rules_in_force()},
      {"packing", describe_packings(parts_.splits.pools())},
      {"immutable", !parts_.view.is_live()},
      {"passthrough", obstacle == nullptr},
      {"passthrough_obstacle", obstacle == nullptr ? "" : obstacle},
      {"watches", parts_.monitor ? describe_watches(parts_.updater, *parts_.monitor) : nullptr},
      {"unreadable", unreadable},
      {"errors", describe_errors(parts_.errors)},
      {"memory_bytes", resident_bytes()},
      {"problems", find_problems(!unreadable.empty())},
  };
  return status.dump(2) + '\n';
}

std::string ControlHandlers::answer(unsigned command, const std::string& question) const {
  if (command == kStatusCommand) return make_status();
  if (command == kExplainCommand) {
    if (!question.empty() && !question.starts_with('/')) {
      throw Error(EINVAL, "a path must start with '/'");
    }
    const Explanation explanation = explain(parts_.catalog, question);
    return (explanation.visible ? '+' : '-') +
           describe_explanation(explanation, question, parts_.splits.pools());
  }
  try {
    parts_.reloader.reload();
    return {};
  } catch (const Error&) {
    return parts_.reloader.failure();
  }
}

void ControlHandlers::send_page(fuse_req_t request, unsigned command, ControlPage page) {
  page.text.back() = '\0';
  std::string fresh = page.offset == 0 ? answer(command, page.text.data()) : "";
  const MutexLock lock(mutex_);
  std::string& text = answers_[caller_of(request)];
  if (page.offset == 0) text = std::move(fresh);
  if (page.offset > 0 && page.offset >= text.size()) {
    throw Error(EAGAIN, "another caller took this answer");
  }
  page.total = text.size();
  const size_t count = text.copy(page.text.data(), page.text.size(), page.offset);
  if (page.offset + count == page.total) answers_.erase(caller_of(request));
  fuse_reply_ioctl(request, 0, &page, sizeof page);
}

// False if part of the source has failed. A directory that we may not read shows as it should.
bool ControlHandlers::sync() const {
  parts_.updater.synchronize();
  parts_.flush();
  return std::ranges::all_of(parts_.catalog.index.read()->failures(),
                             [](const auto& failed) { return failed.second.code == EACCES; });
}

}  // namespace sievefs
