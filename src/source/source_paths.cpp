// Source: from a path to an open file.

#include <linux/openat2.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/source/source.h"

namespace sievefs {
namespace {

constexpr int kMostLinks = 40;  // As in the kernel.

// O_NONBLOCK, in case a FIFO has taken the file's place.
constexpr int kToRead = O_RDONLY | O_NONBLOCK | O_NOCTTY;

// ENXIO is what opening a socket gives.
bool means_absent(int error) {
  return error == ENOENT || error == ENOTDIR || error == ELOOP || error == ENAMETOOLONG ||
         error == ENXIO;
}

void throw_unless_absent(std::string_view action, std::string_view path) {
  const int code = errno;
  if (means_absent(code)) return;
  const std::string shown = "." + std::string(path);
  errno = code;
  throw_errno(action, shown);
}

// Onto a stack, so that the first name is on top.
void push_names(std::string_view path, std::vector<std::string>& names) {
  const size_t below = names.size();
  for (const auto& name : std::filesystem::path(path)) names.push_back(name.empty() ? "." : name);
  std::reverse(names.begin() + static_cast<ptrdiff_t>(below), names.end());
}

}  // namespace

std::optional<SourceFile> Source::open_step(int directory_fd, const char* name, int flags,
                                            std::string_view shown_path) const {
  UniqueFd fd(environment_.open(directory_fd, name, flags | O_NOFOLLOW, 0));
  if (fd) return SourceFile(environment_, std::move(fd), shown_path);
  throw_unless_absent("open", shown_path);
  return std::nullopt;
}

// Follows links by hand, where the kernel would walk into a view and wait for this process.
std::optional<Source::Resolved> Source::resolve(int start_fd, std::string_view path,
                                                std::string_view shown_path, LinkTracer tracer,
                                                LinkWalk* walk) const {
  std::vector<std::string> names;
  push_names(path, names);
  std::optional<SourceFile> directory = open_step(start_fd, ".", O_PATH, shown_path);
  std::string name = ".";
  for (int links = 0; directory && !names.empty();) {
    name = std::move(names.back());
    names.pop_back();
    if (const auto detour = walk != nullptr ? walk->announce(name) : std::nullopt) {
      push_names(*detour, names);
      continue;
    }
    if (name != "/" && name != "." && name != "..") tracer(*directory, name, names.empty());
    auto next = open_step(directory->descriptor(), name.c_str(), O_PATH, shown_path);
    if (!next) return std::nullopt;
    const FileStat stat = next->stat(Freshness::kCached);
    if (walk != nullptr) walk->step(stat, names.empty());

    if (const auto view = view_on(stat.identity.device)) {
      if (!view->covers_root || !way_to_root_.empty()) return std::nullopt;
      directory = open_step(anchor_.get(), ".", O_PATH, shown_path);
      name = ".";
    } else if (stat.is_symlink()) {
      if (++links > kMostLinks) return std::nullopt;
      const std::optional<std::string> target = next->read_link("");
      if (!target) return std::nullopt;
      push_names(*target, names);
    } else if (!names.empty()) {
      directory = std::move(next);
    }
  }
  if (!directory) return std::nullopt;
  return Resolved{std::move(*directory), name};
}

// Goes in steps where the path is too long for one call.
UniqueFd Source::open_without_links(std::string_view path, int flags,
                                    const Shortcut& shortcut) const {
  const int first_fd = shortcut.root ? shortcut.root.get() : anchor_.get();
  UniqueFd step;
  const auto open_beneath = [&](std::string_view start, std::string_view rest, int with) {
    std::array<char, PATH_MAX> text;  // NOLINT(*-member-init): filled on the next lines.
    size_t length = start.copy(text.data(), PATH_MAX - 1);
    length += rest.copy(&text[length], PATH_MAX - 1 - length);
    text[length] = '\0';
    return UniqueFd(environment_.open(step ? step.get() : first_fd, length == 0 ? "." : &text[1],
                                      with, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS));
  };
  std::string_view start = shortcut.root ? std::string_view() : way_to_root_;
  while (start.size() + path.size() >= PATH_MAX) {
    const size_t cut = start.empty() ? path.rfind('/', PATH_MAX - 1) : 0;
    UniqueFd next =
        open_beneath(std::exchange(start, {}), path.substr(0, cut), O_PATH | O_DIRECTORY);
    if (!next) return next;
    step = std::move(next);
    path.remove_prefix(cut);
    if (cut == 0 && path.rfind('/', PATH_MAX - 1) == 0) break;  // No name is so long.
  }
  return open_beneath(start, path, flags);
}

// If the root cannot be opened, those who go the long way meet the error.
Source::Shortcut Source::take_shortcut() const {
  if (way_to_root_.empty()) return {};
  return {open_without_links("", O_PATH | O_DIRECTORY, {})};
}

std::optional<SourceFile> Source::open_with(std::string_view path, int flags,
                                            const Shortcut& shortcut) const {
  UniqueFd fd = open_without_links(path, flags, shortcut);
  if (fd) return SourceFile(environment_, std::move(fd), path);
  if (errno != ELOOP || !follow_links_) {
    throw_unless_absent("open", path);
    return std::nullopt;
  }
  const auto target =
      resolve(anchor_.get(), "." + way_to_root_ + std::string(path), path, trace_nothing);
  if (!target) return std::nullopt;
  return open_step(target->directory.descriptor(), target->name.c_str(), flags, path);
}

std::optional<SourceFile> Source::open(std::string_view path, int flags,
                                       const Shortcut& shortcut) const {
  // O_NOATIME is for a file's owner. After one refusal, asking again would double most opens.
  if ((flags & O_PATH) == 0 && may_skip_atime_.load(std::memory_order_relaxed)) flags |= O_NOATIME;
  while (true) {
    try {
      return open_with(path, flags, shortcut);
    } catch (const Error& error) {
      if (error.code() == EPERM && (flags & O_NOATIME) != 0) {
        may_skip_atime_ = false;
        flags &= ~O_NOATIME;
      } else if (error.code() == EWOULDBLOCK && (flags & O_NONBLOCK) != 0) {
        // Someone holds a lease, so this is a regular file: wait for it as any reader would.
        flags &= ~O_NONBLOCK;
      } else {
        throw;
      }
    }
  }
}

std::optional<FileStat> Source::stat_resolved(const std::optional<Resolved>& target,
                                              Freshness freshness) const {
  if (!target) return std::nullopt;
  const auto stat = stat_entry(target->directory, target->name.c_str(), false, freshness);
  return stat && stat->identity == mountpoint_ ? std::nullopt : stat;
}

std::optional<FileStat> Source::stat_target(const SourceFile& directory, std::string_view name,
                                            Freshness freshness, LinkTracer tracer) const {
  const std::string path = directory.path() + '/' + std::string(name);
  return stat_resolved(resolve(directory.descriptor(), name, path, tracer), freshness);
}

LinkWalk Source::begin_walk(const SourceFile& directory, bool is_in_view) const {
  return {{path_, root_device_, root_inode_, view_path_}, directory.path(), is_in_view};
}

bool Source::is_refused(std::string_view path) const {
  return !open_without_links(path, O_PATH | O_NOFOLLOW, {}) && errno == EACCES;
}

LinkEnd Source::trace_link(const SourceFile& directory, std::string_view name, bool is_in_view,
                           Freshness freshness, LinkTracer tracer) const {
  const std::string path = directory.path() + '/' + std::string(name);
  LinkWalk walk = begin_walk(directory, is_in_view);
  try {
    return walk.finish(
        stat_resolved(resolve(directory.descriptor(), name, path, tracer, &walk), freshness));
  } catch (const Error& error) {
    // A link may well lead where this user cannot go, and is a link all the same.
    if (error.code() != EACCES) throw;
    // But if it is a place in the source that can be reached, the link would be hidden for a fault.
    const std::optional<std::string> inside = walk.note_refusal();
    if (inside && !is_refused(*inside)) throw;
    return walk.finish(std::nullopt);
  }
}

std::optional<OpenFile> Source::open_target(const SourceFile& directory, std::string_view path,
                                            LinkTracer tracer) const {
  const std::string shown = directory.path() + '/' + std::string(path);
  const auto target = resolve(directory.descriptor(), path, shown, tracer);
  const std::optional<FileStat> stat = stat_resolved(target, Freshness::kUsual);
  if (!target || !stat || !stat->is_file()) return std::nullopt;
  auto file = open_step(target->directory.descriptor(), target->name.c_str(), kToRead, shown);
  return file ? std::optional(OpenFile{std::move(*file), *stat}) : std::nullopt;
}

std::optional<SourceFile> Source::open_unchecked(std::string_view path,
                                                 const Shortcut& shortcut) const {
  return open(path, kToRead, shortcut);
}

// The link is judged again, since anyone could have put another in a member's place.
std::optional<SourceFile> Source::open_member(std::string_view path,
                                              const Shortcut& shortcut) const {
  std::optional<SourceFile> file = open_unchecked(path, shortcut);
  if (file || follow_links_) return file;
  const size_t slash = path.rfind('/');
  const auto directory = open(path.substr(0, slash), O_PATH | O_DIRECTORY, shortcut);
  if (!directory) return std::nullopt;
  LinkWalk walk = begin_walk(*directory, false);
  const auto target =
      resolve(directory->descriptor(), path.substr(slash + 1), path, trace_nothing, &walk);
  const auto place =
      target ? open_step(target->directory.descriptor(), target->name.c_str(), O_PATH, path)
             : std::nullopt;
  if (!place) return std::nullopt;
  const LinkEnd end = walk.finish(place->stat(Freshness::kUsual));
  return end.brings_data && end.has_trusted_links ? std::optional(place->reopen()) : std::nullopt;
}

void Source::trace_root(LinkTracer tracer) const try {
  resolve(anchor_.get(), "." + way_to_root_, "", tracer);
} catch (const Error&) {
  // Whoever opens the root meets the same error, and reports it.
}

}  // namespace sievefs
