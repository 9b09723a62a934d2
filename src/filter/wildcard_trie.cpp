#include "sievefs/filter/wildcard_trie.h"

#include <algorithm>

namespace sievefs {

Wildcard::Token WildcardTrie::intern_class(const ByteClass& bytes) {
  const auto [entry, is_new] =
      class_tokens_.try_emplace(bytes, Wildcard::kFirstClass + classes_.size());
  if (is_new) classes_.push_back(bytes);
  return entry->second;
}

WildcardTrie::NodeIndex WildcardTrie::find_or_add_child(NodeIndex parent, Wildcard::Token token) {
  const bool is_repeatable = token == Wildcard::kStar || token == kAnyDepth;
  if (is_repeatable && nodes_[parent].token == token) return parent;
  const auto [entry, is_new] = children_.try_emplace({parent, token}, nodes_.size());
  const NodeIndex child = entry->second;
  if (!is_new) return child;
  nodes_.emplace_back().token = token;
  if (token == Wildcard::kStar) {
    nodes_[parent].star_child = child;
  } else if (token == kAnyDepth) {
    nodes_[parent].any_depth_child = child;
  } else if (token >= Wildcard::kFirstClass) {
    nodes_[child].next_class_sibling = std::exchange(nodes_[parent].first_class_child, child);
    ++nodes_[parent].class_child_count;
  }
  return child;
}

void WildcardTrie::insert(const Wildcard& pattern, uint32_t id) {
  if (nodes_.empty()) nodes_.emplace_back();
  NodeIndex index = 0;
  for (const Wildcard::Name& name : pattern.names_) {
    if (Wildcard::is_any_depth(name)) {
      index = find_or_add_child(index, kAnyDepth);  // This token includes the '/' that follows.
      continue;
    }
    if (name.empty()) return;  // No path has an empty component.
    for (Wildcard::Token token : name) {
      if (token >= Wildcard::kFirstClass) {
        token = intern_class(pattern.classes_[token - Wildcard::kFirstClass]);
        if (nodes_[index].class_child_count >= kMaxClassChildren &&
            !children_.contains({index, token})) {
          token = intern_class(~ByteClass());
        }
      }
      index = find_or_add_child(index, token);
    }
    if (&name != &pattern.names_.back()) index = find_or_add_child(index, '/');
  }
  ids_by_final_node_[index].push_back(id);
}

void WildcardTrie::activate_node(NodeIndex index, NodeSet& active) const {
  for (;;) {
    active.push_back(index);
    const Node& node = nodes_[index];
    if (node.star_child != 0) active.push_back(node.star_child);
    if (node.any_depth_child == 0) return;
    index = node.any_depth_child;
  }
}

void WildcardTrie::follow_edges(NodeIndex parent, unsigned char byte, NodeSet& active) const {
  const auto literal = children_.find({parent, byte});
  if (literal != children_.end()) activate_node(literal->second, active);
  if (byte == '/') return;
  const Node& node = nodes_[parent];
  if (node.token == Wildcard::kStar) active.push_back(parent);
  for (NodeIndex child = node.first_class_child; child != 0;
       child = nodes_[child].next_class_sibling) {
    if (classes_[nodes_[child].token - Wildcard::kFirstClass][byte]) activate_node(child, active);
  }
}

void WildcardTrie::find_candidates(std::string_view path,
                                   absl::FunctionRef<void(const IdList&)> visit) const {
  if (nodes_.empty()) return;
  NodeSet active;
  NodeSet previous;
  NodeSet any_depth_nodes;  // Each becomes active again at the start of every later component.
  activate_node(0, active);
  for (const char byte : path) {
    previous.swap(active);
    active.resize(0);
    for (const NodeIndex index : previous) {
      if (nodes_[index].token == kAnyDepth) any_depth_nodes.push_back(index);
      follow_edges(index, byte, active);
    }
    if (byte == '/') {
      for (const NodeIndex index : any_depth_nodes) activate_node(index, active);
      any_depth_nodes.resize(0);
    }
    if (active.empty() && any_depth_nodes.empty()) return;
    std::ranges::sort(active);
    active.erase(std::unique(active.begin(), active.end()), active.end());
  }
  for (const NodeIndex index : active) {
    const auto ids = ids_by_final_node_.find(index);
    if (ids != ids_by_final_node_.end()) visit(ids->second);
  }
}

}  // namespace sievefs
