#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "sievefs/cache/bare_nodes.h"
#include "sievefs/cache/entry_revalidator.h"
#include "sievefs/cache/invalidator.h"
#include "sievefs/cache/listing_cache.h"
#include "sievefs/cache/open_directories.h"
#include "sievefs/cache/open_files.h"
#include "sievefs/cache/prefetcher.h"
#include "sievefs/cache/remote_prefetcher.h"
#include "sievefs/cache/retries.h"
#include "sievefs/cache/root_acl.h"
#include "sievefs/view/view.h"

namespace sievefs {

// Where the bytes for one READ go.
class ReadReply {
 public:
  virtual ~ReadReply() = default;

  // As large as the READ.
  virtual std::span<char> buffer() = 0;

  // Sends the start of the buffer. False if the reader has gone.
  virtual bool send(size_t count) = 0;

  // Sends the whole READ from the file without copying it. False, with nothing sent, if it cannot.
  virtual bool send_from(const SourceFile& file, uint64_t offset) = 0;
};

// The one owner of what the kernel may remember of a view: names, attributes, listings and pages.
// Each request about the source's tree is decided here, and `mount` only translates. Safe to share
// between threads. Calls throw Error, or Gone.
class KernelCache {
 public:
  KernelCache(Kernel& kernel, const View& view, Index& index, const Source& source);
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;
  ~KernelCache();

  // Names and attributes. The kernel may keep those of a node that is not unsettled.
  std::optional<ViewNode> lookup(Caller caller, NodeId directory, std::string_view name);
  ViewNode describe(Caller caller, NodeId id, HandleId reader = 0);

  // Whether a listing may carry this node's attributes. It never waits.
  bool may_list_attributes(const ViewNode& node);

  // As SourceFile's. A file that is open or pinned stays within reach after it leaves the view.
  std::optional<std::string> read_xattr(Caller caller, NodeId id, const char* name);
  std::string list_xattrs(Caller caller, NodeId id);
  bool allows(Caller caller, NodeId id, int access);

  // Makes the kernel discard the node's attributes and ACLs, including those in pending replies.
  void invalidate_attributes(NodeId id);

  // For after the reply to one who asks about each file of a listing in turn.
  void read_next_xattrs(NodeId id) noexcept { bare_nodes_.examine_next(id); }

  // The errno for a request that has met Gone: ESTALE, unless looking again could not help.
  int refuse(Caller caller, NodeId id);

  // The kernel has let the node go.
  void forget(NodeId id);

  // The kernel sends no READ for a file of size 0, so without OPEN an immutable view would not
  // notice that such a file has changed. Its attributes must therefore expire at once, which makes
  // read() send a GETATTR, until file_of() has checked the file for a reader.
  bool needs_check_on_read(const ViewNode& node) const {
    return checks_empty_files_on_read_ && node.is_file() && node.attributes.st_size == 0;
  }

  // Whether an immutable view must accept OPEN instead, because most of its files are empty and a
  // GETATTR for each stat() would cost more.
  bool needs_open_requests() const { return needs_open_requests_; }

  // Directories. With `revalidates`, attributes that are over 1 s old are checked first.
  ListingCache::Use open_directory(Caller caller, NodeId id, bool revalidates = true);
  void release_directory(NodeId id, ListingCache::Use use);

  // As View's. An entry whose id is kNoNode has only its type and its inode number.
  void list(NodeId directory, uint64_t cookie, View::ListVisitor visit);

  // Files. The decision is never kRetry or kGone, which throw Gone, and kPush means that it is
  // done.
  OpenFiles::Opened open(Caller caller, NodeId id, bool is_direct);
  void release(NodeId id, HandleId handle);

  // For after the reply, when the worker would be idle until the next OPEN.
  void push_next(NodeId id, const OpenFiles::Opened& opened) noexcept;

  // Returns false, with no reply, if the READ must fail so that the kernel sends it again.
  // `is_direct` says that the bytes go straight to the reader, and not into pages.
  bool read(Caller caller, NodeId id, HandleId handle, uint64_t offset, size_t size, bool is_direct,
            ReadReply& reply);

  // The file that an opener reads.
  std::shared_ptr<const SourceFile> file_of(NodeId id);

  // For one who has just taken a lock: makes the reads that follow exact.
  void refresh(Caller caller, NodeId id, HandleId handle);

  // Has every file read afresh, and these other directories listed afresh. Returns once the kernel
  // knows of all earlier changes.
  void flush(std::span<const NodeId> other_directories);

  // To be called about once a second.
  void tidy();

  bool is_prefetching() const { return prefetcher_.is_busy() || source_.fetcher().is_busy(); }
  const char* passthrough_obstacle() { return kernel_.passthrough_obstacle(); }

 private:
  struct FoundFile {
    std::shared_ptr<const SourceFile> file;  // Null if the node's name now leads elsewhere.
    FileStat stat;
    RemotePrefetcher::FilePtr fetched;  // Set if it was fetched ahead.
  };

  void prepare_to_tell(Caller caller, ViewNode& node, uint64_t era, HandleId reader);
  std::optional<ViewNode> lookup_for_retry(Caller caller, NodeId directory, std::string_view name);
  std::shared_ptr<const Retries::Pin> pin(const ViewNode& node);
  std::shared_ptr<const Retries::Pin> find_pin(const Retries::Notes& notes) const;
  std::shared_ptr<const SourceFile> find_held(Caller caller, NodeId id);
  std::shared_ptr<const SourceFile> held(Caller caller, NodeId id);
  std::pair<OpenFiles::Use, std::shared_ptr<const SourceFile>> use_open_file(NodeId id);
  RemotePrefetcher::FilePtr find_fetched(NodeId id);
  FoundFile open_source_file(NodeId id);
  bool push(const OpenFiles::Use& use, uint64_t as_of, NodeId id, const FoundFile& opened);
  bool read_fetched(NodeId id, uint64_t offset, size_t size, ReadReply& reply);
  void read_immutable(NodeId id, uint64_t offset, size_t size, ReadReply& reply);

  OpenFiles files_;
  Kernel& kernel_;
  const View& view_;
  Index& index_;
  const Source& source_;
  const bool needs_open_requests_;
  const bool checks_empty_files_on_read_;
  const EntryRevalidator revalidator_;
  RootAcl root_acl_;
  BareNodes bare_nodes_;
  ListingCache listings_;
  OpenDirectories directories_;
  Retries retries_;
  Invalidator invalidator_;
  Prefetcher prefetcher_;
  const std::shared_ptr<RemotePrefetcher> remote_;
  std::once_flag remote_is_watched_;
};

}  // namespace sievefs
