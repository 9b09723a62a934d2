#include "sievefs/mount/splits_handlers.h"

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/view/view.h"

namespace sievefs {
namespace {

constexpr blksize_t kBlockSize = 128 << 10;
constexpr size_t kMostRecentFiles = 32;
constexpr size_t kMaxListingsPerDirectory = 8;

// Root is not stopped by modes.
void check_owner(fuse_req_t request) {
  if (!is_from_owner(request)) throw Error(EACCES, "the splits are for the mounting user alone");
}

// With node id 0, which costs neither a size nor a place in the kernel's caches.
fuse_entry_param bare_entry(SplitsDirectory::Id id) {
  fuse_entry_param entry{};
  entry.attr.st_ino = synthetic_inode(0, id);
  entry.attr.st_mode = SplitsDirectory::is_directory(id) ? S_IFDIR | 0500 : S_IFREG | 0400;
  return entry;
}

}  // namespace

fuse_entry_param SplitsHandlers::entry_of(fuse_ino_t node) {
  const Id id = node - kRoot;
  return entry_of(node, SplitsDirectory::is_directory(id) ? 0 : splits_.open(id)->size());
}

fuse_entry_param SplitsHandlers::entry_of(fuse_ino_t node, uint64_t size) {
  const Id id = node - kRoot;
  fuse_entry_param entry = entry_for(node);
  entry.attr = bare_entry(id).attr;
  entry.attr_timeout = kForever;  // A node never changes; its name is asked for each time.
  struct stat& attributes = entry.attr;
  if (SplitsDirectory::is_directory(id)) {
    attributes.st_nlink = 2 + (id == SplitsDirectory::kRoot ? splits_.subdirectories().size() : 0);
  } else {
    attributes.st_nlink = 1;
  }
  attributes.st_size = static_cast<off_t>(size);
  attributes.st_blksize = kBlockSize;
  attributes.st_blocks = (attributes.st_size + 511) / 512;
  attributes.st_uid = ::getuid();
  attributes.st_gid = ::getgid();
  const Timestamp made = splits_.mtime(id);
  attributes.st_atim = attributes.st_ctim = attributes.st_mtim = {made.seconds, made.nanos};
  return entry;
}

void SplitsHandlers::lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  check_owner(request);
  const std::string_view wanted = name;
  std::optional<Id> id = wanted == ".." ? SplitsDirectory::kRoot : parent - kRoot;
  if (wanted != "." && wanted != "..") id = splits_.lookup(parent - kRoot, name);
  const fuse_entry_param entry = id ? entry_of(kRoot + *id) : fuse_entry_param{};
  fuse_reply_entry(request, &entry);
}

void SplitsHandlers::getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* /*info*/) {
  std::optional<struct stat> attributes;
  MutexLock lock(mutex_);
  if (const auto open = open_nodes_.find(node); open != open_nodes_.end()) {
    attributes = open->second.attributes;
  }
  lock.unlock();
  if (!attributes) attributes = entry_of(node).attr;
  fuse_reply_attr(request, &*attributes, kForever);
}

void SplitsHandlers::getxattr(fuse_req_t request, fuse_ino_t /*node*/, const char* /*name*/,
                              size_t /*room*/) {
  fuse_reply_err(request, ENODATA);
}

void SplitsHandlers::listxattr(fuse_req_t request, fuse_ino_t /*node*/, size_t room) {
  reply_xattr(request, "", room);
}

void SplitsHandlers::access(fuse_req_t request, fuse_ino_t node, int wanted) {
  const auto allowed = static_cast<int>(bare_entry(node - kRoot).attr.st_mode >> 6);
  fuse_reply_err(request, (wanted & ~allowed) == 0 ? 0 : EACCES);
}

SplitsHandlers::Entries SplitsHandlers::list(Id directory) {
  std::vector<SplitsDirectory::Entry> entries = splits_.list(directory);
  entries.insert(entries.begin(), {{".", directory}, {"..", SplitsDirectory::kRoot}});
  return std::make_shared<const std::vector<SplitsDirectory::Entry>>(std::move(entries));
}

SplitsHandlers::Listing SplitsHandlers::list_unopened(Id directory, uint64_t cookie) {
  const Entries current = cookie == 0 ? list(directory) : nullptr;
  const MutexLock lock(mutex_);
  std::deque<Listing>& listings = listings_[directory];
  if (!current) {
    const auto next = std::ranges::upper_bound(listings, cookie, {}, &Listing::first_cookie);
    if (next != listings.begin()) return *std::prev(next);
    throw Error(ESTALE,
                "the plan has changed too often during a listing of the splits; list them again");
  }
  const auto get_id = &SplitsDirectory::Entry::id;
  if (listings.empty()) {
    listings.push_back({current, 0});
  } else if (const Listing& latest = listings.back();
             !std::ranges::equal(*latest.entries, *current, {}, get_id, get_id)) {
    listings.push_back({current, latest.first_cookie + latest.entries->size() + 1});
  }
  if (listings.size() > kMaxListingsPerDirectory) listings.pop_front();
  return listings.back();
}

void SplitsHandlers::invalidate_revoked() {
  const MutexLock lock(revocation_mutex_);
  is_revocation_scheduled_ = false;
  for (const Id file : splits_.revoke_rejected()) kernel_.drop_pages(kRoot + file);
}

void SplitsHandlers::rules_changed() {
  if (!is_revocation_scheduled_.exchange(true)) {
    revocation_pool_.add([this] { invalidate_revoked(); });
  }
}

void SplitsHandlers::opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  check_owner(request);
  open_directories_.reply_open(request, info, list(node - kRoot));
}

void SplitsHandlers::readdir(fuse_req_t request, fuse_ino_t node, size_t size, off_t cookie,
                             fuse_file_info* info) {
  check_owner(request);
  const Entries opened = open_directories_.find(info);
  const auto [entries, first_cookie] =
      opened ? Listing{opened, 0} : list_unopened(node - kRoot, cookie);
  EntryBuffer buffer(request, size);
  for (size_t at = cookie == 0 ? 0 : cookie - first_cookie; at < entries->size(); ++at) {
    const auto& [name, id] = (*entries)[at];
    if (!buffer.add(name.c_str(), bare_entry(id), first_cookie + at + 1)) break;
  }
  buffer.reply();
}

void SplitsHandlers::releasedir(fuse_req_t request, fuse_ino_t /*node*/, fuse_file_info* info) {
  open_directories_.take(info);
  fuse_reply_err(request, 0);
}

VirtualFilePtr SplitsHandlers::open_for_reader(Id file) {
  VirtualFilePtr opened = splits_.open(file);
  return SplitsDirectory::rendering_of(file).is_cacheable ? opened : read_ahead_.follow(opened);
}

void SplitsHandlers::open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  check_owner(request);
  const Id id = node - kRoot;
  const VirtualFilePtr file = open_for_reader(id);
  const struct stat attributes = entry_of(node, file->size()).attr;
  MutexLock lock(mutex_);
  ++open_nodes_.try_emplace(node, attributes).first->second.openers;
  lock.unlock();
  // If the kernel did this, the caller would wait beyond any signal for another's stuck read.
  if (!SplitsDirectory::rendering_of(id).is_cacheable) kernel_.drop_pages(node);
  info->keep_cache = 1;
  const bool has_opener_gone = open_files_.reply_open(request, info, file).has_value();
  if (has_opener_gone) note_release(node);
}

void SplitsHandlers::note_release(fuse_ino_t node) {
  const MutexLock lock(mutex_);
  const auto open = open_nodes_.find(node);
  if (open != open_nodes_.end() && --open->second.openers == 0) open_nodes_.erase(open);
}

VirtualFilePtr SplitsHandlers::file_of(fuse_ino_t node, const fuse_file_info* info) {
  splits_.check_not_revoked(node - kRoot);
  VirtualFilePtr opened = open_files_.find(info);
  if (opened) return opened;
  const Id id = node - kRoot;
  opened = find_recent(id, nullptr);
  return opened ? opened : find_recent(id, open_for_reader(id));
}

VirtualFilePtr SplitsHandlers::find_recent(Id id, VirtualFilePtr spare) {
  const MutexLock lock(mutex_);
  auto known = std::ranges::find(recent_files_, id, &std::pair<Id, VirtualFilePtr>::first);
  if (known == recent_files_.end()) {
    if (!spare) return nullptr;
    known = recent_files_.emplace(known, id, spare);
  }
  recent_files_.splice(recent_files_.begin(), recent_files_, known);
  if (recent_files_.size() > kMostRecentFiles) {
    // Its end can wait for the source, so it must outlive the lock.
    spare = std::move(recent_files_.back().second);
    recent_files_.pop_back();
  }
  return known->second;
}

void SplitsHandlers::read(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                          fuse_file_info* info) {
  const std::span<char> buffer = scratch(size);
  fuse_reply_buf(request, buffer.data(), file_of(node, info)->read(offset, buffer));
}

// There are no holes.
void SplitsHandlers::lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence,
                           fuse_file_info* info) {
  const auto size = static_cast<off_t>(file_of(node, info)->size());
  offset < 0 || offset >= size ? fuse_reply_err(request, ENXIO)
                               : fuse_reply_lseek(request, whence == SEEK_DATA ? offset : size);
}

void SplitsHandlers::release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  note_release(node);
  open_files_.take(info);
  fuse_reply_err(request, 0);
}

}  // namespace sievefs
