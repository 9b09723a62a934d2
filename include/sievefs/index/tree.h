#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/filter/path_filter.h"
#include "sievefs/index/directory_rules.h"
#include "sievefs/index/link.h"
#include "sievefs/index/name_store.h"
#include "sievefs/index/stat_packer.h"

namespace sievefs {

// Names one source file at one path, or the directory at one path, and is never reused. The low
// half is a slot, which a file's replacement inherits, so that it keeps its place in a listing. The
// top bit is always clear.
using NodeId = uint64_t;
inline constexpr NodeId kNoNode = 0;
inline constexpr NodeId kRootNode = 1;

using Slot = uint32_t;
inline Slot slot_of(NodeId id) { return static_cast<Slot>(id); }

// What the scanner learned of one name.
struct Finding {
  FileStat stat;
  bool accepted = false;     // For a directory: whatever it holds.
  bool is_followed = false;  // It is a link, and `stat` is of its target.
  PoolId pool = 0;
  bool has_stable_inode = true;           // See FilesystemTraits.
  int error = 0;                          // An errno value. Of `stat`, only the type is then known.
  std::shared_ptr<const Link> link = {};  // For a symlink that stays one.

  friend bool operator==(const Finding& left, const Finding& right);
};

// What events have said of a file's bytes, whatever its times say.
enum class Write : uint8_t {
  kNone,
  kOngoing,   // The writer may still have it open.
  kFinished,  // A writer has closed it.
};

// Why a node cannot be shown.
struct Failure {
  int code = 0;                   // An errno value; 0 if all is well.
  bool hides_attributes = false;  // Otherwise it is a directory that cannot be read.
  bool is_of_rules = false;       // It is one of that directory's files of rules that cannot.

  friend bool operator==(const Failure&, const Failure&) = default;
};

struct Totals {
  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t links = 0;
  uint64_t empty_files = 0;
};

enum class NodeKind : uint8_t { kFile, kDirectory, kLink };

class Tree;

// Called while the tree is locked for writing, so it must not wait on a reader.
class TreeObserver {
 public:
  virtual ~TreeObserver() = default;
  virtual void listing_changed(NodeId /*directory*/) {}
  virtual void name_withdrawn(NodeId /*directory*/, std::string_view /*name*/) {}
  virtual void attributes_changed(NodeId /*id*/) {}
  // `larger_size` is the larger of the old size and the new.
  virtual void content_changed(NodeId /*id*/, uint64_t /*larger_size*/) {}
  virtual void node_removed(NodeId /*id*/, const FileStat& /*last*/) {}
  // Just before it is removed, with all that is below it.
  virtual void directory_leaving(const Tree& /*tree*/, NodeId /*directory*/) {}
  // Tree::rules_version() has increased.
  virtual void rules_changed() {}
};

// The source's directories, and those of its files and links that a change of size or time could
// make acceptable. The visible ones make up the view. Not thread-safe.
//
// Every NodeId passed in must be one that the tree contains.
class Tree {
 public:
  struct Options {
    bool index_inodes = false;  // For links_to().
    bool index_mtimes = false;  // For each_modified_since().

    // A file that changes counts as replaced, so that a node's bytes are always the same.
    bool freeze_files = false;
  };

  explicit Tree(const Options& options);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  const Options& options() const { return options_; }
  bool contains(NodeId id) const;
  NodeId find(NodeId directory, std::string_view name) const;
  NodeId find(std::string_view path) const;
  NodeId parent(NodeId id) const { return id_of(node(id).parent); }
  std::string_view name(NodeId id) const { return name_of(slot_of(id)); }
  std::string path(NodeId id) const;
  FileStat stat(NodeId id) const { return packer_.unpack(node(id).stat); }
  Finding finding(NodeId id) const;
  NodeKind kind(NodeId id) const { return node(id).kind; }
  bool is_directory(NodeId id) const { return kind(id) == NodeKind::kDirectory; }
  bool is_visible(NodeId id) const { return node(id).visible; }
  bool is_behind_link(NodeId id) const { return node(id).behind_link; }
  bool is_empty(NodeId directory) const { return contents(directory).by_slot.empty(); }
  uint32_t visible_subdirectories(NodeId directory) const;

  // A directory's mtime and ctime move whenever its listing in the view changes.
  FileStat shown_stat(NodeId id) const;

  // The time that rules go by: for a link, that of its file.
  Timestamp judged_mtime(NodeId id) const;

  const Link& link(NodeId id) const { return *links_.all().at(slot_of(id)); }
  void each_link(absl::FunctionRef<void(NodeId, const Link&)> visit) const;

  // Whether a change in one directory can show or hide a link in another.
  bool has_dependent_links() const { return links_.has_needs(); }

  const OwnRulesPtr& own_rules(NodeId directory) const { return contents(directory).rules; }

  bool has_read_rules(NodeId directory) const { return contents(directory).has_read_rules; }

  // The rules that `directory` inherits from its ancestors.
  DirectoryRules get_inherited_rules(NodeId directory) const;

  // Increases whenever the rule snapshots in force in any directory change.
  uint64_t rules_version() const { return rules_version_; }

  // Whether a .gitignore or a marker rejects the file at `path`, which need not exist.
  bool is_rejected_by_own_rules(std::string_view path) const;

  // When the attributes of all the files in `directory` were last compared with the source.
  SteadyClock::time_point validated_at(NodeId directory) const {
    return contents(directory).validated_at;
  }

  // Grows whenever the directory's listing in the view changes.
  uint32_t listing_version(NodeId directory) const { return contents(directory).changes; }

  // The file was seen to change, and no writer has closed it since. A store to a shared mapping
  // could then change it again without moving any timestamp.
  bool is_being_written(NodeId id) const { return node(id).being_written; }

  // Whether these attributes, just taken from the source, are of this file in its known version.
  bool is_unchanged(NodeId file, const FileStat& now) const;

  // Whether they are of this file in any version.
  bool is_same_file(NodeId file, const FileStat& now) const;

  Failure failure(NodeId id) const;
  std::vector<std::pair<NodeId, Failure>> failures() const;
  std::vector<NodeId> failed_children(NodeId directory) const;

  // They count removed files too, until reap() has come to them.
  Totals totals() const { return totals_; }

  // Grows whenever the visible files and links, their sizes or times, or failures() change.
  uint64_t version() const { return version_; }

  // A visitor returns false to stop. Listing order is by slot, which starts out as name order.
  using Visitor = absl::FunctionRef<bool(NodeId)>;
  void each_child_after(NodeId directory, Slot after, Visitor visit) const;
  void each_child_before(NodeId directory, Slot before, Visitor visit) const;
  void each_child_by_name(NodeId directory, std::string_view after, Visitor visit) const;
  void each_modified_since(Timestamp time, Visitor visit) const;
  std::vector<NodeId> links_to(const FileIdentity& file) const;

  // Adds, updates or replaces. A finding with an error leaves a known node as it is, but failed.
  NodeId put(NodeId directory, std::string_view name, const Finding& found,
             Write write = Write::kNone);

  // Takes no longer for a large directory: what is below it is gone at once, and reap() frees it.
  void remove(NodeId id);

  // Frees up to so many removed nodes. False once none is left.
  bool reap(size_t count);

  void set_directory_stat(NodeId directory, const FileStat& stat);

  void set_own_rules(NodeId directory, OwnRulesPtr rules);
  void mark_validated(NodeId directory) {
    directories_.at(slot_of(directory)).validated_at = SteadyClock::now();
  }

  // It is empty in the source, and is accepted as such.
  void set_shown_empty(NodeId directory, bool is_shown_empty);

  // For a change of its listing that the source's own mtime does not show.
  void move_mtime(NodeId directory);

  // From now on, changes are news.
  void end_first_scan() { is_filled_ = true; }

  // Sets Options::index_mtimes.
  void begin_indexing_mtimes();

  // A failed directory keeps its children, whose ids thus outlast a passing fault.
  void set_failure(NodeId id, Failure failure);

  // Notes that someone outside has been told of this node. A reader of the tree may call it.
  void mark_shown(NodeId id) const;

  // Most changes in a large tree are to nodes that nobody has asked about yet.
  enum class Interest : uint8_t { kAll, kShownNodes };
  void add_observer(TreeObserver* observer, Interest interest = Interest::kAll) {
    observers_.emplace_back(observer, interest);
  }
  void remove_observer(TreeObserver* observer) {
    std::erase_if(observers_, [&](const auto& entry) { return entry.first == observer; });
  }

 private:
  // A link to a directory shows while that is solid. If being visible were enough, a link could
  // keep the directory that holds it in view, and so itself.
  enum class Presence : uint8_t {
    kHidden,
    kByLinks,  // It is such a link, or shows nothing else.
    kSolid,
  };

  struct Node {
    PackedStat stat;
    Slot parent;
    uint32_t generation : 31;
    bool is_solid : 1;  // See Presence.
    NameStore::Position name;
    uint16_t name_length : 13;
    bool has_stable_inode : 1;
    bool being_written : 1;
    bool is_removed : 1;  // A directory that waits for reap().
    PoolId pool : 10;
    NodeKind kind : 2;
    bool in_use : 1;
    bool visible : 1;
    bool is_followed : 1;
    bool behind_link : 1;
  };
  static_assert(sizeof(Node) == 68, "a million of these must fit the memory target");
  static_assert(kMostPools < 1 << 10);

  // Sets hold bare slots, ordered by a key that is looked up in the node.
  template <typename Key, Key (Tree::*kKeyOf)(Slot) const>
  struct Order {
    using is_transparent = void;
    const Tree* tree;
    Key key(Slot slot) const { return (tree->*kKeyOf)(slot); }
    Key key(const Key& given) const { return given; }
    bool operator()(const auto& left, const auto& right) const { return key(left) < key(right); }
  };
  using InodeKey = std::pair<uint64_t, Slot>;
  using MtimeKey = std::pair<Timestamp, Slot>;
  std::string_view name_of(Slot slot) const {
    return names_.get(node(slot).name, node(slot).name_length);
  }
  // NOLINTNEXTLINE(*-redundant-casting): a reference cannot bind to a packed field.
  InodeKey inode_of(Slot slot) const { return {uint64_t{node(slot).stat.inode}, slot}; }
  MtimeKey mtime_of(Slot slot) const { return {judged_mtime(slot), slot}; }
  using NameOrder = Order<std::string_view, &Tree::name_of>;
  using InodeOrder = Order<InodeKey, &Tree::inode_of>;
  using MtimeOrder = Order<MtimeKey, &Tree::mtime_of>;

  struct Directory {
    explicit Directory(const Tree* tree) : by_name(NameOrder{tree}) {}
    absl::btree_set<Slot, NameOrder> by_name;
    absl::btree_set<Slot> by_slot;
    uint32_t visible_entries = 0;
    uint32_t solid_entries = 0;
    uint32_t visible_subdirectories = 0;
    uint32_t changes = 0;
    bool is_always_shown = false;
    bool is_shown_empty = false;
    bool has_read_rules = false;
    OwnRulesPtr rules;
    SteadyClock::time_point validated_at;
  };

  static constexpr size_t kNodesPerBlock = 4096;
  struct Block {
    std::array<Node, kNodesPerBlock> nodes{};
    std::array<std::atomic<uint8_t>, kNodesPerBlock / 8> shown{};  // A bit for each.
  };
  Block& block_of(NodeId id) const { return *blocks_[slot_of(id) / kNodesPerBlock]; }
  Node& node(NodeId id) const { return block_of(id).nodes[slot_of(id) % kNodesPerBlock]; }
  std::atomic<uint8_t>& shown_bits(NodeId id) const {
    return block_of(id).shown[slot_of(id) % kNodesPerBlock / 8];
  }
  static uint8_t shown_bit(NodeId id) { return 1 << id % 8; }
  bool is_shown(NodeId id) const { return (shown_bits(id) & shown_bit(id)) != 0; }
  NodeId id_of(Slot slot) const { return NodeId{node(slot).generation} << 32 | slot; }
  using FailureKey = std::pair<Slot, NodeId>;  // The parent, and the node.
  FailureKey failure_key(NodeId id) const { return {node(id).parent, id}; }
  const Directory& contents(NodeId id) const { return directories_.at(slot_of(id)); }

  Slot allocate(Slot parent, std::string_view name);
  void release(Slot slot);
  void occupy(Slot slot, const Finding& found);
  void set_link(Slot slot, const Finding& found);
  void vacate(Slot slot);
  void discard(Slot slot);
  bool continues(NodeId old, const Finding& found) const;
  void update(NodeId id, const Finding& found, Write write);
  void update_file(NodeId id, const Finding& found, Write write);
  void index_mtime(Slot slot, int sign);
  void count_in_totals(Slot slot, int sign);

  // These are in tree_visibility.cpp.
  Presence presence_due(Slot slot) const;
  void show(Slot slot, Presence presence, bool moves_mtime);
  void settle(Slot slot);
  void settle_links();

  template <typename Call, typename... Arguments>
  void notify(NodeId about, Call call, const Arguments&... arguments) const {
    for (const auto& [observer, interest] : observers_) {
      if (interest == Interest::kAll || is_shown(about)) (observer->*call)(arguments...);
    }
  }

  Options options_;
  std::vector<std::unique_ptr<Block>> blocks_;
  Slot next_slot_ = slot_of(kRootNode);
  std::vector<Slot> free_slots_;
  NameStore names_;
  StatPacker packer_;
  absl::node_hash_map<Slot, Directory> directories_;
  absl::btree_set<Slot, InodeOrder> by_inode_{InodeOrder{this}};
  absl::btree_set<Slot, MtimeOrder> by_mtime_{MtimeOrder{this}};
  absl::btree_map<FailureKey, Failure> failures_;
  LinkTable links_;
  std::vector<Slot> doubtful_links_;
  absl::flat_hash_set<Slot> accepted_links_;
  absl::flat_hash_map<Slot, Timestamp> moved_mtimes_;
  bool is_filled_ = false;
  std::vector<Slot> removed_;
  Totals totals_;
  uint64_t version_ = 0;
  uint64_t rules_version_ = 0;
  std::vector<std::pair<TreeObserver*, Interest>> observers_;
};

}  // namespace sievefs
