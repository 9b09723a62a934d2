#include "sievefs/index/examiner.h"

#include <dirent.h>

#include "sievefs/base/error.h"

namespace sievefs {
namespace {

// Reasons that the filter does not know of.
constexpr ReasonId kIgnored = UINT32_MAX;
constexpr ReasonId kOutOfReach = kIgnored - 1;

}  // namespace

void ScanSummary::add(const ScanSummary& other) {
  files_seen += other.files_seen;
  symlinks_skipped += other.symlinks_skipped;
  for (const auto& [reason, theirs] : other.rejections) {
    Rejections& ours = rejections[reason];
    if (ours.count == 0 || theirs.sample < ours.sample) {
      ours.sample = theirs.sample;
      ours.reason = theirs.reason;
    }
    ours.count += theirs.count;
  }
}

Examiner::Examiner(const Context& context, const Rules& rules, NodeId id, const OpenFile& directory)
    : context_(context),
      filter_(*rules.filter),
      git_rules_(rules.of_git),
      names_suffice_(context.spare_names != nullptr && !filter_.has_limits()),
      id_(id),
      directory_(directory),
      traits_(context.source.traits(directory.file, directory.stat.identity.device)),
      now_(context.source.now()),
      path_(directory.file.path() + '/'),
      name_start_(path_.size()) {}

std::optional<Finding> Examiner::examine(const Listing::Entry& entry) try {
  path_.resize(name_start_);
  path_ += entry.name;
  switch (entry.type) {
    case DT_REG:
      return context_.keep_hard_links ? examine_other(entry) : examine_regular(entry);
    case DT_LNK:
      if (context_.source.follows_links() || !filter_.skips_links()) return examine_other(entry);
      ++summary_.symlinks_skipped;
      return std::nullopt;
    case DT_DIR:
    case DT_UNKNOWN:
      return examine_other(entry);
    default:
      return std::nullopt;
  }
} catch (const Error& error) {
  return judge_failure(entry.type, error.code());
}

bool Examiner::finds_unlisted_names() const {
  return !traits_.has_exact_names || directory_.file.ignores_case();
}

// Most rejected files are never asked for their size.
std::optional<Finding> Examiner::examine_regular(const Listing::Entry& entry) {
  std::optional<FileStat> stat;
  return judge_file([&]() -> const std::optional<FileStat>& {
    if (names_suffice_) {
      stat.emplace().mode = S_IFREG;
      return stat;
    }
    stat = context_.source.stat_entry(directory_.file, entry.name.data(), true, context_.freshness);
    return stat;
  });
}

std::optional<Finding> Examiner::examine_other(const Listing::Entry& entry) {
  auto stat = context_.source.stat_entry(directory_.file, entry.name.data(), entry.type == DT_REG,
                                         context_.freshness);
  if (context_.needs_directory_times && traits_.is_remote && stat && stat->is_directory() &&
      stat->identity.device == directory_.stat.identity.device) {
    stat = directory_.file.stat_entry(entry.name.data(), Freshness::kExact);
  }
  if (context_.watches != nullptr) context_.watches->forget_link({id_, std::string(entry.name)});
  if (!stat) return std::nullopt;
  if (!stat->is_symlink()) return judge(*stat);
  return context_.source.follows_links() ? follow_link(entry, *stat) : examine_link(entry, *stat);
}

// Nothing for a device, a socket or a FIFO.
std::optional<Finding> Examiner::judge(const FileStat& stat) {
  std::optional<Finding> found;
  if (stat.is_directory()) {
    found = judge_directory(stat);
  } else if (stat.is_file()) {
    const std::optional<FileStat> known = stat;
    found = judge_file([&]() -> const std::optional<FileStat>& { return known; });
    if (!found && context_.keep_hard_links && stat.links > 1) found = Finding{stat};
  }
  if (found) found->has_stable_inode = has_stable_inode(stat);
  return found;
}

bool Examiner::passes_git(bool is_directory) {
  if (context_.usage != nullptr) context_.usage->note_entry(path_, is_directory);
  if (!filter_.obeys_gitignore()) return true;
  if (std::string_view(path_).substr(name_start_) == kGitName) {
    count_rejection(kIgnored, [] { return "it is git's own, which --gitignore hides"; });
    return false;
  }
  const IgnoreList::Line* line = git_rules_.match(path_, is_directory);
  if (line == nullptr || line->is_negated) return true;
  count_rejection(kIgnored, [&] { return "ignored by " + line->description; });
  return false;
}

// For a file or a link. False if its path alone rejects it.
bool Examiner::ask_filter(absl::FunctionRef<FileFacts()> facts) {
  if (!passes_git(false)) return false;
  bool was_asked = false;
  const auto note_question = [&] {
    was_asked = true;
    return facts();
  };
  verdict_ = filter_.judge_file(path_, note_question, now_);
  if (!verdict_.accepted) {
    count_rejection(verdict_.reason, [&] { return filter_.describe(verdict_, path_, false); });
  } else if (context_.usage != nullptr) {
    context_.usage->note_accepted(path_, verdict_.pool);
  }
  return was_asked;
}

std::optional<Finding> Examiner::judge_file(
    absl::FunctionRef<const std::optional<FileStat>&()> stat) {
  ++summary_.files_seen;
  std::optional<Finding> found;
  ask_filter([&] {
    const std::optional<FileStat>& known = stat();
    if (!known || !known->is_file()) return FileFacts{};
    found.emplace().stat = *known;
    return FileFacts{known->size, known->mtime};
  });
  if (found) {
    found->accepted = verdict_.accepted;
    found->pool = verdict_.pool;
    found->has_stable_inode = has_stable_inode(found->stat);
  }
  return found;
}

std::optional<Finding> Examiner::judge_directory(const FileStat& stat) {
  if (!passes_git(true)) return std::nullopt;
  const Verdict verdict = filter_.judge_directory(path_);
  if (!verdict.accepted) {
    count_rejection(verdict.reason, [&] { return filter_.describe(verdict, path_, true); });
  } else if (filter_.shows_all_directories() || filter_.could_accept_below(path_) ||
             filter_.could_accept(path_)) {
    return Finding{stat, filter_.shows_all_directories()};
  } else {
    count_rejection(kOutOfReach, [] { return "no pattern or list can match anything in it"; });
  }
  return std::nullopt;
}

// A link or a mount can lead to another filesystem, of which nothing may be known.
bool Examiner::has_stable_inode(const FileStat& stat) const {
  if (stat.identity.device == directory_.stat.identity.device) return traits_.has_stable_inodes;
  return context_.source.known_traits(stat.identity.device).value_or(traits_).has_stable_inodes;
}

// A followed link is shown if it could lead to anything accepted. Most entries of unknown type are
// files, so one is shown only if its name would pass as a file's; otherwise it is kept hidden, for
// `status`.
std::optional<Finding> Examiner::judge_failure(uint8_t type, int error) {
  if (type == DT_LNK && !context_.source.follows_links()) type = DT_REG;
  const bool may_be_accepted = type != DT_DIR && passes_git(false) && filter_.could_accept(path_);
  if (!may_be_accepted && (type == DT_REG || !judge_directory({}))) return std::nullopt;
  Finding found;
  found.stat.mode = type == DT_DIR ? S_IFDIR : S_IFREG;
  found.stat.identity.inode = std::hash<std::string>()(path_);
  found.accepted = may_be_accepted || type == DT_LNK;
  found.error = error;
  return found;
}

void Examiner::count_rejection(ReasonId id, absl::FunctionRef<std::string()> reason) {
  ScanSummary::Rejections& rejections = summary_.rejections[id];
  if (rejections.count++ > 0) return;
  rejections.sample = path_;
  rejections.reason = reason();
}

}  // namespace sievefs
