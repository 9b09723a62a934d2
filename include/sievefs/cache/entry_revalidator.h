#pragma once

#include <absl/functional/function_ref.h>

#include "sievefs/view/view.h"

namespace sievefs {

// Finds the writes that raise no inotify event: those through mmap, AIO, a linked O_TMPFILE or a
// hard link outside the source. Safe to share between threads.
class EntryRevalidator {
 public:
  EntryRevalidator(const View& view, Index& index, const Source& source)
      : view_(view), index_(index), source_(source) {}

  // Compares the files of the local directory `id` with the source, unless that was done in the
  // last second. It includes hidden subdirectories, which a file that now meets a size or age limit
  // would make visible. Updates the index for each file that has changed, and then calls
  // `on_change` for it.
  void revalidate(NodeId id, absl::FunctionRef<void(NodeId)> on_change) const;

 private:
  struct Entry {
    NodeId id = kNoNode;
    std::string name;
    bool is_followed = false;
    std::optional<FileStat> current_stat = {};
  };

  void revalidate_files(NodeId id, std::vector<NodeId>& hidden_directories,
                        absl::FunctionRef<void(NodeId)> on_change) const;
  bool copy_entries(NodeId directory, Slot& after, std::vector<Entry>& entries,
                    std::vector<NodeId>& hidden_directories) const;
  std::optional<FileStat> stat_entry(const SourceFile& directory, const Entry& entry) const;
  std::optional<OpenFile> open_directory(NodeId id) const;

  const View& view_;
  Index& index_;
  const Source& source_;
};

}  // namespace sievefs
