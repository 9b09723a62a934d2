#include "sievefs/source/link_walk.h"

#include <unistd.h>

#include <algorithm>

namespace sievefs {
namespace {

bool lies_within(const std::string& path, const std::string& directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/');
}

}  // namespace

LinkWalk::LinkWalk(const Places& places, std::string_view directory, bool is_in_view)
    : places_(places),
      root_(places.root == "/" ? "" : places.root),
      is_in_view_(is_in_view),
      at_(root_ + std::string(directory)) {}

std::optional<std::string> LinkWalk::below_root(const std::string& path) const {
  return lies_within(path, root_) ? std::optional(path.substr(root_.size())) : std::nullopt;
}

std::optional<std::string> LinkWalk::announce(std::string_view name) {
  name_ = name;
  if (name != ".." || at_ != root_ || is_round_view_) return std::nullopt;
  end_.climbs_out = true;
  if (!is_in_view_) return std::nullopt;
  return std::string(places_.mountpoint.substr(0, places_.mountpoint.rfind('/') + 1));
}

void LinkWalk::step(const FileStat& stat, bool is_last) {
  if (stat.is_symlink()) {
    const std::optional<std::string> inside = below_root(at_ + '/' + name_);
    if (!inside) return;
    if (!owners_.empty()) end_.met.push_back(*inside);
    is_alias_ |= is_last && !owners_.empty();
    owners_.push_back(stat.uid);
    return;
  }
  const bool leaves = name_ == "/" || (name_ == ".." && at_ == root_);
  end_.leaves_source |= leaves;
  is_round_view_ |= leaves;
  if (name_ == "/") {
    at_.clear();
  } else if (name_ == "..") {
    at_.resize(at_.empty() ? 0 : at_.rfind('/'));
  } else if (name_ != ".") {
    at_ += '/' + name_;
  }
  if (at_ == places_.mountpoint && at_ == root_ && !at_.empty()) is_round_view_ = false;
  // A bind mount gives SOURCE another path.
  if (stat.identity.device == places_.root_device && stat.identity.inode == places_.root_inode) {
    at_ = root_;
  }
}

std::optional<std::string> LinkWalk::note_refusal() {
  std::optional<std::string> inside = below_root(at_ + '/' + name_);
  if (inside) end_.met.push_back(*inside);
  return inside;
}

LinkEnd LinkWalk::finish(const std::optional<FileStat>& stat) {
  end_.stat = stat;
  if (!stat) return std::move(end_);
  const std::optional<std::string> inside = below_root(at_);
  if (inside) end_.met.push_back(*inside);
  end_.ends_inside = inside.has_value();
  const bool is_above = lies_within(root_, at_) && places_.mountpoint != places_.root;
  end_.exposes_source = stat->is_directory() && is_round_view_ && (inside || is_above);
  end_.brings_data = stat->is_file() && !inside && !is_alias_;
  end_.has_trusted_links = std::ranges::all_of(owners_, [&](uint32_t owner) {
    return owner == ::getuid() || owner == 0 || owner == stat->uid;
  });
  return std::move(end_);
}

}  // namespace sievefs
