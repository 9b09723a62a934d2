#include "sievefs/filter/path_list.h"

#include <absl/strings/escaping.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/utf8.h"

namespace sievefs {
namespace {

// 0 if it has none. This is several times as quick as rfind().
size_t end_of_last_slash(std::string_view path) {
  const void* slash = ::memrchr(path.data(), '/', path.size());
  return slash == nullptr ? 0 : static_cast<const char*>(slash) - path.data() + 1;
}

std::string_view parent_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

std::string_view below_root(std::string_view typed, std::span<const std::string> roots) {
  if (!typed.starts_with('/')) return typed;
  for (const std::string& root : roots) {
    if (root == "/") return typed;
    if (typed.starts_with(root) && (typed.size() == root.size() || typed[root.size()] == '/')) {
      return typed.substr(root.size());
    }
  }
  throw Error(EINVAL, quote(typed) + " lies outside the source; for a path below it, drop the '/'");
}

// As "/" plus the path below SOURCE.
std::string tidy_path(std::string_view typed, std::span<const std::string> roots) {
  std::string path;
  for (std::string_view rest = below_root(typed, roots); !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    if (name == "..") {
      throw Error(EINVAL, quote(typed) + " has a '..'; give a plain path below the source");
    }
    if (!name.empty() && name != ".") (path += '/') += name;
  }
  return path;
}

// Returns the path that `line` stands for if it is quoted as by git, or escaped as by `sievefs ls`.
std::optional<std::string> decode_line(std::string_view line) {
  std::optional<std::string> path;
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"')) {
    if (!absl::CUnescape({line.data() + 1, line.size() - 2}, &path.emplace())) return std::nullopt;
  } else if (line.starts_with("./") && line.contains('\\')) {
    path = unescape(line);
    if (!path) return std::nullopt;
    // `ls` escapes no printable character, so "./a\101" is not its output.
    std::string escaped;
    append_escaped(escaped, *path);
    if (escaped != line && printable(*path) != line) return std::nullopt;
  }
  return path && !path->contains('\0') ? path : std::nullopt;
}

}  // namespace

PathList::PathList(std::string_view text, std::string_view file,
                   std::span<const std::string> roots) {
  names_.reserve(text.size());
  if (is_utf16(text) || !text.contains('\0')) {
    matches_composed_form_ = !is_ascii(text) || text.contains('\\');
    const bool is_literal = !matches_composed_form_ && !text.contains('"');
    for_each_line(text, file, [&](std::string_view line, size_t number) {
      is_literal ? add(line, number, roots) : add_line(line, number, roots);
    });
  } else {
    for (size_t number = 1; !text.empty(); ++number) {
      const std::string_view typed = text.substr(0, text.find('\0'));
      text.remove_prefix(std::min(text.size(), typed.size() + 1));
      if (!typed.empty()) add(typed, number, roots);
    }
  }
  is_met_ = std::vector<std::atomic<bool>>(entries_.size());
  typed_directory_ = {};
}

size_t PathList::hash(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

std::string_view PathList::name_at(uint32_t position) const {
  const size_t begin = position == 0 ? 0 : entries_[position - 1].end;
  return {&names_[begin], entries_[position].end - begin};
}

PathList::Directory& PathList::enter(std::string_view directory) {
  auto [entered, is_new] = by_directory_.try_emplace(std::string(directory));
  Directory& found = entered->second;
  while (is_new) {
    is_new = by_directory_.try_emplace(std::string(directory = parent_of(directory))).second;
  }
  return found;
}

const PathList::Names& PathList::names_in(const Directory& directory) const {
  std::call_once(directory.is_indexed, [&] {
    size_t count = 0;
    for (const auto& [begin, end] : directory.runs) count += end - begin;
    directory.names = Names(0, ByName{this}, ByName{this});
    directory.names.reserve(count);
    for (auto [position, end] : directory.runs) {
      for (; position < end; ++position) directory.names.insert(position);
    }
  });
  return directory.names;
}

void PathList::add(std::string_view typed, size_t line, std::span<const std::string> roots) {
  const std::string_view directory = typed.substr(0, end_of_last_slash(typed));
  const std::string_view name = typed.substr(directory.size());
  const bool is_plain = !name.empty() && name != "." && name != "..";
  if (is_plain && latest_ != nullptr && !directory.empty() && directory == typed_directory_) {
    names_ += name;
  } else {
    const std::string path = tidy_path(typed, roots);
    if (path.empty()) {
      line_of_root_ = line;
      return;
    }
    latest_ = &enter(parent_of(path));
    typed_directory_ = is_plain ? directory : "";
    names_.append(path, path.rfind('/') + 1);
  }
  auto& runs = latest_->runs;
  if (runs.empty() || runs.back().second != entries_.size()) {
    runs.emplace_back(entries_.size(), entries_.size());
  }
  ++runs.back().second;
  entries_.push_back({static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(line)});
}

void PathList::add_line(std::string_view typed, size_t line, std::span<const std::string> roots) {
  add(typed, line, roots);
  const std::optional<std::string> decoded = decode_line(typed);
  if (!decoded && normalized(typed, NormalForm::kComposed) == typed) return;

  std::vector<std::string> spellings{tidy_path(typed, roots)};
  const auto add_spelling = [&](std::string path) {
    if (path == spellings.back()) return;
    add('.' + path, line, roots);
    typed_directory_ = {};  // It points into the temporary argument of add().
    spellings.push_back(std::move(path));
  };
  if (decoded) add_spelling(tidy_path(*decoded, roots));
  add_spelling(normalized(spellings.back(), NormalForm::kComposed));
  if (spellings.size() > 1) spellings_by_line_.emplace(line, std::move(spellings));
}

std::optional<uint32_t> PathList::find_entry(std::string_view path) const {
  if (path.empty()) return std::nullopt;
  const std::string_view name = path.substr(end_of_last_slash(path));
  const auto directory =
      by_directory_.find(absl::string_view(path.data(), path.size() - name.size() - 1));
  if (directory == by_directory_.end()) return std::nullopt;
  const Names& names = names_in(directory->second);
  const auto index = names.find(name);
  return index == names.end() ? std::nullopt : std::optional(*index);
}

size_t PathList::find_exact_path(std::string_view path) const {
  for (; !path.empty(); path = path.substr(0, end_of_last_slash(path) - 1)) {
    if (const std::optional<uint32_t> index = find_entry(path)) {
      is_met_[*index].store(true, std::memory_order_relaxed);
      return entries_[*index].line;
    }
  }
  return line_of_root_;
}

size_t PathList::find(std::string_view path) const {
  const size_t line = find_exact_path(path);
  if (line != 0 || !matches_composed_form_ || is_ascii(path)) return line;
  return find_exact_path(normalized(path, NormalForm::kComposed));
}

bool PathList::could_hold_below(std::string_view directory) const {
  return by_directory_.contains(std::string(directory)) || find(directory) != 0 ||
         (matches_composed_form_ && !is_ascii(directory) &&
          by_directory_.contains(normalized(directory, NormalForm::kComposed)));
}

std::span<const std::string> PathList::get_spellings(size_t line) const {
  const auto found = spellings_by_line_.find(line);
  if (found == spellings_by_line_.end()) return {};
  return found->second;
}

void PathList::each_unmet(absl::FunctionRef<void(std::string_view, size_t)> visit) const {
  const auto is_met = [&](const std::string& path) {
    const std::optional<uint32_t> index = find_entry(path);
    return !index || is_met_[*index];  // Only the root has no entry.
  };
  for (const auto& [directory, names] : by_directory_) {
    for (const uint32_t position : names_in(names)) {
      if (is_met_[position]) continue;
      const std::string path = directory + '/' + std::string(name_at(position));
      const std::span<const std::string> spellings = get_spellings(entries_[position].line);
      if (spellings.empty() ||
          (path == spellings.back() && std::ranges::none_of(spellings, is_met))) {
        visit(path, entries_[position].line);
      }
    }
  }
}

}  // namespace sievefs
