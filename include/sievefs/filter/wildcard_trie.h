#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <bitset>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "sievefs/filter/wildcard.h"

namespace sievefs {

// Finds which of many wildcards can match a path. Their tokens form a trie, which is simulated as
// an NFA. The cost of a search depends on the number of distinct pattern prefixes that match, and
// not on the number of patterns. Concurrent searches are safe.
class WildcardTrie {
 public:
  using IdList = std::vector<uint32_t>;

  void insert(const Wildcard& pattern, uint32_t id);

  // Calls `visit` with lists of ids, each in insertion order. They include every pattern that
  // matches `path`, and may include others, so the caller must confirm each with
  // Wildcard::matches().
  void find_candidates(std::string_view path, absl::FunctionRef<void(const IdList&)> visit) const;

 private:
  // An index into `nodes_`. The root is 0 and is no node's child, so 0 also means "no child".
  using NodeIndex = uint32_t;
  using NodeSet = absl::InlinedVector<NodeIndex, 16>;
  using ByteClass = std::bitset<256>;

  struct Node {
    NodeIndex star_child = 0;
    NodeIndex any_depth_child = 0;
    NodeIndex first_class_child = 0;
    NodeIndex next_class_sibling = 0;
    Wildcard::Token token = 0;  // The label of the edge from the parent.
    uint32_t class_child_count = 0;
  };

  // The token of a `**` component. Class tokens index `classes_`, and stay below it.
  static constexpr Wildcard::Token kAnyDepth = UINT32_MAX;

  // A node's class edges are tested linearly. Beyond this many, further classes are widened to `?`.
  static constexpr uint32_t kMaxClassChildren = 32;

  Wildcard::Token intern_class(const ByteClass& bytes);
  NodeIndex find_or_add_child(NodeIndex parent, Wildcard::Token token);

  // Adds `index` to `active`, with the wildcard nodes that follow it and can match nothing.
  void activate_node(NodeIndex index, NodeSet& active) const;

  // Adds to `active` the nodes that `parent` leads to on `byte`.
  void follow_edges(NodeIndex parent, unsigned char byte, NodeSet& active) const;

  std::vector<Node> nodes_;
  absl::flat_hash_map<std::pair<NodeIndex, Wildcard::Token>, NodeIndex> children_;
  absl::flat_hash_map<NodeIndex, IdList> ids_by_final_node_;
  std::vector<ByteClass> classes_;
  absl::flat_hash_map<ByteClass, Wildcard::Token> class_tokens_;
};

}  // namespace sievefs
