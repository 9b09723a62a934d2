#pragma once

#include <absl/functional/function_ref.h>
#include <sys/stat.h>

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/update/updater.h"
#include "sievefs/view/inode_mapper.h"

namespace sievefs {

// How long a change leaves a file unsettled. FAT's timestamps are this coarse.
inline constexpr std::chrono::seconds kSettlingTime{2};

// A node has left the view. This is no fault of the source's, whose own ESTALE is a plain Error.
class Gone : public Error {
 public:
  Gone() : Error(ESTALE, "a node has left the view") {}
};

struct ViewNode {
  NodeId id = kNoNode;
  struct stat attributes{};

  // A file that changed just now. Timestamps are too coarse to show a further change, and the
  // next may be on its way, so nothing about it may be taken from a cache.
  bool is_unsettled = false;

  // For how long the kernel may keep it, as on a remote source. Otherwise it is told when to
  // forget.
  std::optional<SteadyClock::duration> lifetime = {};

  // Only in a listing: it could not be examined, and just its type is known.
  bool has_failed = false;

  bool is_file() const { return S_ISREG(attributes.st_mode); }
};

// The source's files, directories and links as a mount shows them. Safe to share between threads.
// Calls throw Error with the source's code, or Gone.
class View {
 public:
  // A view that is not live takes the source to be immutable.
  View(const Catalog& catalog, Updater& updater, bool is_live)
      : source_(catalog.source), index_(catalog.index), updater_(updater), is_live_(is_live) {}

  bool is_live() const { return is_live_; }

  // With `is_exact`, a known name is looked at again even where events are lacking.
  std::optional<ViewNode> lookup(NodeId directory, std::string_view name, bool is_exact) const;

  // Nothing if it has left the view. A hidden directory can still be someone's working directory.
  std::optional<ViewNode> describe(NodeId id) const;

  bool is_visible(NodeId id) const;
  NodeId parent_of(NodeId id) const;
  std::optional<std::string> path_of(NodeId id) const;

  // Whether the view is sure to have nothing at this path.
  bool lacks(std::string_view path) const;

  // For a file that has left the view and is still open.
  struct stat attributes_of(const FileStat& stat) const;

  // Makes the listing exact. The root opens even if it cannot be listed or is stuck, since
  // `sievefs status` opens it and is most needed then; list() fails or waits instead.
  // False for a root that cannot be listed. A hidden directory is Gone unless `may_be_hidden`.
  bool open_directory(NodeId id, bool may_be_hidden) const;

  // Visits ".", ".." and the entries, from just after `cookie`, until the visitor returns false.
  // Cookies are below 2^33, and outlast any change to the directory. The tree is locked meanwhile.
  using ListVisitor = absl::FunctionRef<bool(const char* name, const ViewNode&, uint64_t cookie)>;
  void list(NodeId directory, uint64_t cookie, ListVisitor visit) const;

  // The same, for a caller who has the tree locked and knows that the directory can be read.
  void list_in(const Tree& tree, NodeId directory, uint64_t cookie, ListVisitor visit) const;

  // A link that leaves the view is judged afresh first, with all that it leads to.
  std::string read_link(NodeId id) const;

  // Opens the file and brings the index in line with it. Nothing if its name now leads elsewhere,
  // or if it has changed in a source that is immutable.
  std::optional<OpenFile> open_file(NodeId id) const;

  // Opens whatever file is now at the node's path.
  std::optional<OpenFile> open_path_of(NodeId id, Freshness freshness = Freshness::kExact) const;

  // Whether the source has the node as the index does, and in this `version` if one is given.
  bool is_as_indexed(NodeId id, Freshness freshness, const FileStat* version = nullptr) const;

  bool is_remote(NodeId id) const;

  // Opens a file or directory, even an unreadable one, to ask for its extended attributes.
  std::optional<OpenFile> open_for_metadata(NodeId id) const;

  // Applies the changes that are known to concern this node.
  void catch_up(NodeId id) const { updater_.catch_up_path(id); }

  // Looks at a file again, now.
  void recheck(NodeId id) const { updater_.recheck(id); }

  struct FileState {
    uint64_t size = 0;
    bool has_same_identity = false;  // As the opener's file, as far as the source can tell.
    bool is_at_rest = false;  // The opener's is the known version, and a change would show in it.
  };

  // Calls `use` with the tree locked, so that no change can come between the state and what is done
  // about it. False, with no call, if the node is not a file in the view.
  bool with_file(NodeId id, const FileStat& opened,
                 absl::FunctionRef<void(const FileState&)> use) const;

  // The same for any node, if it is settled as `opened` shows it, on a local filesystem, so that
  // the tree's observers will hear of its next change.
  bool if_followed(NodeId id, const OpenFile& opened, absl::FunctionRef<void()> use) const;

  // The root's attributes, unless its permissions may have changed just now.
  std::optional<FileStat> settled_root() const;

  // The nodes at or above this one whose permissions may have changed just now.
  std::vector<std::pair<NodeId, FileStat>> unsettled_ancestry(NodeId id) const;

  // Applies every earlier change, as a plan needs. Where watches are lacking that takes a rescan,
  // which also serves the lookups that follow a listing.
  void catch_up_everywhere(bool is_for_listing) const;

 private:
  bool is_unsettled(const FileStat& stat, Timestamp now) const;
  // `known_mapping` is that of the node's directory, if the caller has it.
  ViewNode make_node(const Tree& tree, NodeId id, Timestamp now,
                     const InodeMapper::Mapping* known_mapping = nullptr) const;
  bool is_sure_of(const Tree& tree, NodeId directory, NodeId child, bool is_exact) const;
  bool check_if_old(NodeId id) const;
  void recheck_along(std::string_view path) const;
  void retry_failures(NodeId directory, bool of_children_too, Patience patience) const;

  const Source& source_;
  const Index& index_;
  Updater& updater_;
  const bool is_live_;
  const InodeMapper inode_mapper_{source_};
  mutable std::atomic<SteadyClock::time_point> rescan_serves_until_{};
};

}  // namespace sievefs
