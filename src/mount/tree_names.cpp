// TreeHandlers: names and attributes.

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <climits>

#include "sievefs/base/error.h"
#include "sievefs/mount/tree_handlers.h"

namespace sievefs {
namespace {

constexpr uint64_t kSplitsCookie = uint64_t{1} << 33;  // After all of the view's.

}  // namespace

TreeHandlers::TreeHandlers(const View& view, KernelCache& cache, SplitsHandlers& splits,
                           const MountOptions& options, PermissionCheck permission_check)
    : view_(view),
      cache_(cache),
      splits_(splits),
      options_(options),
      has_private_root_(std::ranges::contains(options.fuse_options, "allow_root")) {
  if (permission_check == PermissionCheck::kModesAndAcls) acl_translator_.emplace(view, cache);
}

fuse_entry_param TreeHandlers::entry_of(const ViewNode& node) const {
  fuse_entry_param entry = entry_for(node.id);
  entry.attr = node.attributes;
  const double seconds =
      node.lifetime ? std::chrono::duration<double>(*node.lifetime).count() : kForever;
  entry.attr_timeout = entry.entry_timeout = node.is_unsettled ? 0 : seconds;
  if (cache_.needs_check_on_read(node)) entry.attr_timeout = 0;
  if (node.id != kRootNode) return entry;
  if (options_.list_splits_dir) ++entry.attr.st_nlink;
  if (has_private_root_) {
    entry.attr.st_uid = ::getuid();
    entry.attr.st_mode = S_IFDIR | S_IRWXU;
  }
  return entry;
}

void TreeHandlers::lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  const std::string_view wanted = name;
  fuse_entry_param entry{};  // Absent, and not to be remembered as such.
  if (wanted == "." || wanted == "..") {
    // Someone has a file handle for a node that the kernel has forgotten.
    const NodeId id = wanted == "." ? parent : view_.parent_of(parent);
    entry = entry_of(cache_.describe(caller_of(request), id));
    if (!view_.is_visible(id)) throw Gone();
  } else if (parent == kRootNode && wanted == options_.splits_dir) {
    entry = splits_.entry_of(SplitsHandlers::kRoot);
  } else if (const auto node = cache_.lookup(caller_of(request), parent, wanted)) {
    entry = entry_of(*node);
  } else if (wanted.size() > NAME_MAX) {
    // Such a name can exist: NTFS, vfat and exFAT count UTF-16 code units, not bytes.
    throw Error(ENAMETOOLONG, "the name is absent from the view and exceeds NAME_MAX");
  }
  fuse_reply_entry(request, &entry);
}

void TreeHandlers::getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  const HandleId reader = info != nullptr ? info->fh : 0;
  const ViewNode described = cache_.describe(caller_of(request), node, reader);
  fuse_entry_param entry = entry_of(described);
  // The kernel passes `info` for read() and lseek(), but not for stat().
  if (info != nullptr && cache_.needs_check_on_read(described)) {
    cache_.file_of(node);  // Throws if the file has changed.
    entry.attr_timeout = kForever;
  }
  fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
}

void TreeHandlers::getxattr(fuse_req_t request, fuse_ino_t node, const char* name, size_t room) {
  std::optional<std::string> value;
  if (node != kRootNode || !has_private_root_ || std::string_view(name) != kAccessAcl) {
    value = cache_.read_xattr(caller_of(request), node, name);
    if (acl_translator_ && std::string_view(name) == kAccessAcl) {
      value = acl_translator_->translate_acl(request, node, std::move(value));
    }
  }
  if (value) return reply_xattr(request, *value, room);
  fuse_reply_err(request, ENODATA);
  if (name == kLabel) cache_.read_next_xattrs(node);
}

void TreeHandlers::listxattr(fuse_req_t request, fuse_ino_t node, size_t room) {
  const std::string names = cache_.list_xattrs(caller_of(request), node);
  std::string shown;
  for (const auto name : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
    if (fuse_req_ctx(request)->uid != 0 && absl::StartsWith(name, "trusted.")) continue;
    if (node == kRootNode && has_private_root_ && name == kAccessAcl) continue;
    shown.append(name.data(), name.size()) += '\0';
  }
  reply_xattr(request, shown, room);
  cache_.read_next_xattrs(node);
}

void TreeHandlers::access(fuse_req_t request, fuse_ino_t node, int wanted) {
  fuse_reply_err(request, cache_.allows(caller_of(request), node, wanted) ? 0 : EACCES);
}

// The kernel is never allowed to keep the text, so each use of a link comes here.
void TreeHandlers::readlink(fuse_req_t request, fuse_ino_t node) {
  fuse_reply_readlink(request, view_.read_link(node).c_str());
}

void TreeHandlers::readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t cookie,
                           fuse_file_info* /*info*/) {
  EntryBuffer buffer(request, size);
  bool has_room = true;
  cache_.list(node, cookie, [&](const char* name, const ViewNode& child, uint64_t next) {
    if (node == kRootNode && name == options_.splits_dir) return true;
    fuse_entry_param entry = entry_of(child);
    if (!cache_.may_list_attributes(child)) entry.ino = 0;  // The kernel then takes just the type.
    if (child.has_failed) entry.attr.st_mode = 0;  // Not even that, so `find` asks and reports it.
    return has_room = buffer.add(name, entry, next);
  });
  if (node == kRootNode && options_.list_splits_dir && has_room &&
      static_cast<uint64_t>(cookie) < kSplitsCookie) {
    buffer.add(options_.splits_dir.c_str(), splits_.entry_of(SplitsHandlers::kRoot), kSplitsCookie);
  }
  buffer.reply();
}

}  // namespace sievefs
