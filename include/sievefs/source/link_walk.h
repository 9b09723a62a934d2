#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/source/file_stat.h"

namespace sievefs {

// Where a symlink of the source leads. Paths are "/" plus the path below SOURCE.
struct LinkEnd {
  std::optional<FileStat> stat;  // Nothing if it dangles, loops or is out of reach.

  // What it meets in SOURCE: other links, and its end.
  std::vector<std::string> met;
  bool ends_inside = false;

  bool leaves_source = false;
  bool climbs_out = false;  // By "..", which leads elsewhere from a view.

  // It ends at a directory in SOURCE or above it, by a way on which no view stands.
  bool exposes_source = false;

  // It ends at a file outside SOURCE, and is not just another name for a link that does.
  bool brings_data = false;

  // Those in SOURCE that it passes all belong to this user, to root or to that file's owner.
  bool has_trusted_links = false;
};

// Keeps track of where a walk through links stands.
class LinkWalk {
 public:
  struct Places {
    std::string_view root;  // SOURCE, as an absolute path.
    uint64_t root_device = 0;
    uint64_t root_inode = 0;
    std::string_view mountpoint;  // Empty if there is no view.
  };

  // With `is_in_view`, it goes as a reader of the view would.
  LinkWalk(const Places& places, std::string_view directory, bool is_in_view);

  // Before each step. Gives an absolute path if the name stands for that instead.
  std::optional<std::string> announce(std::string_view name);

  // The announced name has been found.
  void step(const FileStat& stat, bool is_last);

  // The announced name is in a directory that may not be searched. Gives its path, if that is in
  // SOURCE.
  std::optional<std::string> note_refusal();

  LinkEnd finish(const std::optional<FileStat>& stat);

 private:
  std::optional<std::string> below_root(const std::string& path) const;

  const Places places_;
  const std::string root_;  // Empty for "/", as is `at_`.
  const bool is_in_view_;
  std::string at_;
  std::string name_;
  bool is_round_view_ = false;  // It has left SOURCE, and has not come back through a view.
  bool is_alias_ = false;
  std::vector<uint32_t> owners_;
  LinkEnd end_;
};

}  // namespace sievefs
