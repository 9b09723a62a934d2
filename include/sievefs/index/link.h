#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/timestamp.h"

namespace sievefs {

// What the scanner learned of a symlink that is not followed.
struct Link {
  // What it means to a plan.
  enum class Data : uint8_t {
    kNone,
    kMember,   // It brings a file from outside SOURCE.
    kForeign,  // The same, but its owner could be using it to get at a private file.
    kMissing,  // It was to be followed, and dangles. It is never visible.
  };

  std::string text;

  // Paths that must be visible for it to be. Only rules make any.
  std::vector<std::string> needs = {};
  bool needs_directory = false;

  bool exposes_source = false;  // See LinkEnd. Only under rules.
  bool must_be_checked =
      false;  // Under rules it leaves the view, which so cannot guard its target.

  Data data = Data::kNone;

  // Of the file that it leads to, if there is one.
  uint64_t size = 0;
  Timestamp mtime = {};
  Timestamp ctime = {};

  friend bool operator==(const Link&, const Link&) = default;
};

// The links of a tree by their slots, and which of them depend on which paths.
class LinkTable {
 public:
  using Links = absl::flat_hash_map<uint32_t, std::shared_ptr<const Link>>;

  const Links& all() const { return links_; }

  // Null takes it out.
  void set(uint32_t slot, std::shared_ptr<const Link> link);

  bool has_needs() const { return !needs_.empty(); }

  // A quick test, to spare most nodes the making of their path.
  bool needs_name(std::string_view name) const {
    return has_needs() && names_.contains(hash_of(name));
  }

  // Adds the links that need this path, or with `or_below` any path below it too.
  void find_dependents(const std::string& path, bool or_below, std::vector<uint32_t>& slots) const;

 private:
  static size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

  Links links_;
  absl::btree_set<std::pair<std::string_view, uint32_t>> needs_;
  absl::flat_hash_map<size_t, uint32_t> names_;  // How many needs end in a name of this hash.
};

}  // namespace sievefs
