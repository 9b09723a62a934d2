#include "sievefs/index/rule_reader.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMaxRuleFileBytes = 1 << 20;

// How long to wait for a writer when there are no earlier rules to use instead.
constexpr auto kFirstReadTimeout = 500ms;

// The kernel queues IN_CLOSE_WRITE before it stops counting the writer, and no event follows.
constexpr auto kCloseTimeout = 250ms;

enum class LeaseResult { kAcquired, kHasWriter, kUnsupported };

// The kernel grants a read lease only if nobody has the file open for writing, and makes new
// writers wait until `file` is closed. It needs the file's owner or CAP_LEASE.
LeaseResult acquire_read_lease(const SourceFile& file, SteadyClock::duration timeout) {
  // A new writer causes a signal. The default, SIGIO, would terminate this process.
  if (::fcntl(file.descriptor(), F_SETSIG, SIGURG) != 0) return LeaseResult::kUnsupported;
  const SteadyClock::time_point deadline = SteadyClock::now() + timeout;
  while (::fcntl(file.descriptor(), F_SETLEASE, F_RDLCK) != 0) {
    if (errno != EAGAIN) return LeaseResult::kUnsupported;
    if (SteadyClock::now() >= deadline) return LeaseResult::kHasWriter;
    std::this_thread::sleep_for(1ms);
  }
  return LeaseResult::kAcquired;
}

// Reads git's files for a directory of the source.
class GitReader {
 public:
  GitReader(const Source& source, const OpenFile& directory, const KnownRules& known,
            RuleFiles& content)
      : source_(source), directory_(directory), known_(known), content_(content) {}

  bool has_writer() const { return has_writer_; }

  // `up` is empty, or leads up from the root as in "../".
  bool add_repository(const std::string& up, const std::string& way_down, LinkTracer tracer) {
    std::string git = up + std::string(kGitName);
    if (const auto pointer = read(git, tracer)) {
      // A submodule or a work tree keeps its repository elsewhere.
      constexpr std::string_view kLead = "gitdir: ";
      if (!pointer->starts_with(kLead)) return false;
      git = follow(up, pointer->substr(kLead.size()));
      if (const auto common = read(git + "/commondir", tracer)) git = follow(git + '/', *common);
    } else if (!source_.open_target(directory_.file, git + "/HEAD", tracer)) {
      return false;
    }
    add(git + "/info/exclude", way_down, tracer);
    return true;
  }

  void add_gitignore(const std::string& up, const std::string& way_down, LinkTracer tracer) {
    // Git follows no link here.
    const std::string path = up + std::string(kGitignoreName);
    const auto stat = directory_.file.stat_entry(path.c_str(), Freshness::kUsual);
    if (stat && stat->is_file()) add(path, way_down, tracer);
  }

  // Adds the files of a repository that contains SOURCE. As in git, the search for one stops at a
  // filesystem boundary.
  void add_enclosing_repository() {
    const std::string& path = source_.path();
    std::vector<std::pair<std::string, std::string>> levels;
    std::string up;
    for (size_t end = path.size(); path != "/" && end > 0;) {
      end = path.rfind('/', end - 1);
      levels.emplace_back(up += "../", path.substr(end));
      const auto parent = directory_.file.stat_entry(up.c_str(), Freshness::kCached);
      if (!parent || parent->identity.device != directory_.stat.identity.device) return;
      if (!add_repository(up, levels.back().second, trace_nothing)) continue;
      for (; !levels.empty(); levels.pop_back()) {
        add_gitignore(levels.back().first, levels.back().second, trace_nothing);
      }
      return;
    }
  }

 private:
  static std::string follow(const std::string& from, std::string path) {
    absl::StripTrailingAsciiWhitespace(&path);
    return path.starts_with('/') ? path : from + path;
  }

  std::optional<std::string> read(const std::string& path, LinkTracer tracer) const {
    const std::optional<OpenFile> file = source_.open_target(directory_.file, path, tracer);
    return file ? std::optional(file->file.read_all(kMaxRuleFileBytes)) : std::nullopt;
  }

  std::string get_previous_text(const std::string& name) const {
    if (!known_.rules) return {};
    const std::vector<RuleFiles::File>& files = known_.rules->latest()->content().files;
    const auto previous = std::ranges::find(files, name, &RuleFiles::File::name);
    return previous == files.end() ? std::string() : previous->text;
  }

  // If this returns false and a lease is possible, no writer can open `file` until it is closed.
  bool is_open_for_writing(const OpenFile& file) const {
    SteadyClock::duration timeout = known_.write == Write::kFinished ? kCloseTimeout : 0ms;
    if (known_.is_first_read) timeout = kFirstReadTimeout;
    // NFS and SMB refuse a lease with EAGAIN unless the server has granted one.
    const LeaseResult result = source_.traits(file.file, file.stat.identity.device).is_remote
                                   ? LeaseResult::kUnsupported
                                   : acquire_read_lease(file.file, timeout);
    if (result != LeaseResult::kUnsupported) return result == LeaseResult::kHasWriter;
    return known_.write == Write::kOngoing && !known_.is_first_read;
  }

  void add(const std::string& path, const std::string& way_down, LinkTracer tracer) {
    const std::optional<OpenFile> file = source_.open_target(directory_.file, path, tracer);
    if (!file) return;
    std::string name = path.starts_with('/') ? path : '.' + directory_.file.path() + '/' + path;
    std::string text = get_previous_text(name);
    // A lease can delay a writer, so none is taken for a file that is unchanged.
    if (text.empty() || text != file->file.read_all(kMaxRuleFileBytes)) {
      if (!is_open_for_writing(*file)) {
        text = file->file.read_all(kMaxRuleFileBytes);
      } else if (known_.is_first_read) {
        throw Error(EBUSY,
                    fmt::format("cannot read '{}' while it is open for writing", printable(name)));
      } else {
        has_writer_ = true;
      }
    }
    if (!text.empty()) content_.files.push_back({std::move(name), std::move(text), way_down});
  }

  const Source& source_;
  const OpenFile& directory_;
  const KnownRules& known_;
  RuleFiles& content_;
  bool has_writer_ = false;
};

// Parses `content` only if it differs from that of the latest snapshot in `known`.
RuleSnapshotPtr make_snapshot(RuleFiles content, const OwnRulesPtr& known) {
  static const RuleSnapshotPtr empty = std::make_shared<RuleSnapshot>(RuleFiles{});
  if (content == empty->content()) return empty;
  if (known && known->latest()->content() == content) return known->latest();
  return std::make_shared<RuleSnapshot>(std::move(content));
}

}  // namespace

OwnRules::Observation read_rule_files(const Source& source, const PathFilter& filter,
                                      const OpenFile& directory,
                                      absl::FunctionRef<bool(std::string_view)> may_hold,
                                      LinkTracer tracer, const KnownRules& known) {
  RuleFiles content;
  for (const Rule& marker : filter.markers()) {
    if (may_hold(marker.text) &&
        directory.file.stat_entry(marker.text.c_str(), Freshness::kUsual)) {
      content.marked_by = marker.description;
    }
  }
  GitReader reader(source, directory, known, content);
  if (filter.obeys_gitignore() && content.marked_by.empty()) {
    content.starts_repository = may_hold(kGitName) && reader.add_repository("", "", tracer);
    if (directory.file.path().empty() && !content.starts_repository) {
      reader.add_enclosing_repository();
    }
    if (may_hold(kGitignoreName)) reader.add_gitignore("", "", tracer);
  }
  const bool has_writer = reader.has_writer();
  return {make_snapshot(std::move(content), known.rules), has_writer, known.is_first_read};
}

}  // namespace sievefs
