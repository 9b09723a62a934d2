#pragma once

#include <absl/container/flat_hash_set.h>

#include <string_view>

#include "sievefs/base/mutex.h"
#include "sievefs/view/view.h"

namespace sievefs {

inline constexpr std::string_view kLabel = "security.selinux";

// The nodes that are known to have no extended attributes. `ls -l` asks each file for a label and
// for ACLs, and few have any, so one look at the source answers until the node changes. Safe to
// share between threads.
class BareNodes : public TreeObserver {
 public:
  BareNodes(const View& view, const Index& index) : view_(view), index_(index) {}

  // Whether this is a label or an ACL. Other names can exist without being listed.
  static bool covers(std::string_view name);

  bool contains(NodeId id);

  // Lists the attributes of the node's file, and remembers it if it is bare. Nothing, with no call
  // to the source, if the answer could not be kept. Throws Error.
  std::optional<std::string> examine(NodeId id, const OpenFile& opened);

  // For a worker that has just answered for this node, and would be idle until `ls` comes to the
  // next. It looks at that one meanwhile.
  void examine_next(NodeId id) noexcept;

  void forget(NodeId id);

  void attributes_changed(NodeId id) override { forget(id); }
  void content_changed(NodeId id, uint64_t /*larger_size*/) override { forget(id); }
  void node_removed(NodeId id, const FileStat& /*last*/) override { forget(id); }

 private:
  bool is_known(NodeId id);

  const View& view_;
  const Index& index_;
  Mutex mutex_;
  absl::flat_hash_set<NodeId> bare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
