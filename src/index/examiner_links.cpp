// Examiner: symlinks.

#include <dirent.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/index/examiner.h"

namespace sievefs {
namespace {

// Such as "../../a". It stays in SOURCE, or else ends at another link, which answers for itself.
bool names_neighbour(std::string_view text, std::string_view directory) {
  auto depth = std::ranges::count(directory, '/');
  for (; text.starts_with("../") && depth > 0; --depth) text.remove_prefix(3);
  return !text.contains('/') && text != "..";
}

}  // namespace

void Examiner::watch(std::string_view link, const SourceFile& directory, std::string_view name,
                     bool is_last) const {
  if (context_.watches == nullptr) return;
  context_.watches->watch_for_link({id_, std::string(link)}, directory, name, is_last);
}

std::optional<Finding> Examiner::follow_link(const Listing::Entry& entry, const FileStat& own) try {
  const std::optional<FileStat> target =
      context_.source.stat_target(directory_.file, entry.name, context_.freshness,
                                  [&](const auto&... step) { watch(entry.name, step...); });
  if (target && (target->is_file() || target->is_directory())) {
    std::optional<Finding> found = judge(*target);
    if (found) found->is_followed = true;
    return found;
  }
  ++summary_.symlinks_skipped;
  if (target || filter_.skips_links() || !ask_filter([&] { return FileFacts{0, own.mtime}; })) {
    return std::nullopt;
  }
  const Link::Data data = verdict_.accepted ? Link::Data::kMissing : Link::Data::kNone;
  return Finding{
      .stat = own,
      .has_stable_inode = has_stable_inode(own),
      .link = std::make_shared<Link>(Link{.text = {}, .data = data, .mtime = own.mtime})};
} catch (const Error& error) {
  return judge_failure(DT_LNK, error.code());
}

Link Examiner::trace_link(const Listing::Entry& entry, std::string text, const FileStat& own) {
  const Source& source = context_.source;
  Link link{.text = std::move(text), .mtime = own.mtime};
  const bool has_rules = filter_.has_rules();
  if (!has_rules && (names_suffice_ || names_neighbour(link.text, directory_.file.path()))) {
    return link;
  }

  const auto trace = [&](bool is_in_view) {
    LinkEnd end = source.trace_link(directory_.file, entry.name, is_in_view, context_.freshness,
                                    [&](const auto&... step) { watch(entry.name, step...); });
    if (!has_rules) return end;
    // A link in a loop opens nothing.
    if (!std::ranges::contains(end.met, path_)) {
      link.needs.append_range(end.met);
    }
    link.needs_directory |= end.ends_inside && end.stat && end.stat->is_directory();
    link.exposes_source |= end.exposes_source;
    link.must_be_checked |= end.leaves_source;
    return end;
  };
  const LinkEnd end = trace(false);
  if (has_rules && end.climbs_out && source.has_view()) trace(true);
  if (end.stat && end.stat->is_file()) {
    link.size = end.stat->size;
    link.mtime = end.stat->mtime;
    link.ctime = end.stat->ctime;
  }
  if (end.brings_data) {
    link.data = end.has_trusted_links ? Link::Data::kMember : Link::Data::kForeign;
  }
  return link;
}

std::optional<Finding> Examiner::examine_link(const Listing::Entry& entry, const FileStat& own) {
  if (filter_.skips_links()) {
    ++summary_.symlinks_skipped;
    return std::nullopt;
  }
  std::shared_ptr<Link> link;
  ask_filter([&] {
    std::optional<std::string> text = directory_.file.read_link(entry.name.data());
    if (!text) return FileFacts{};
    link = std::make_shared<Link>(trace_link(entry, std::move(*text), own));
    return FileFacts{link->size, link->mtime};
  });
  if (!link) return std::nullopt;
  if (link->data != Link::Data::kNone) ++summary_.files_seen;
  return Finding{.stat = own,
                 .accepted = verdict_.accepted && !link->exposes_source,
                 .pool = verdict_.pool,
                 .has_stable_inode = has_stable_inode(own),
                 .link = std::move(link)};
}

}  // namespace sievefs
