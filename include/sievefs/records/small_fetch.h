#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sievefs/records/members.h"

namespace sievefs {

// The fetch of a remote member of which one chunk is all that is read.
class SmallFetch {
 public:
  SmallFetch(std::shared_ptr<const Members> members, const Piece& piece, Members::Range range,
             Fetcher::Share share);
  SmallFetch(const SmallFetch&) = delete;
  SmallFetch& operator=(const SmallFetch&) = delete;

  std::string_view directory() const { return piece_.path.substr(0, path_.rfind('/')); }

  // Checking a file that may grow can mean reading more of it.
  bool can_share_a_check() const { return piece_.ends == 0; }

  // Reads it and checks it. Throws Error.
  ChunkPtr fetch_alone() const;

  // The first step for one that shares its check.
  using Reading = Errand<std::shared_ptr<Chunk>>;
  Reading& reading() { return reading_; }

  // The second step, for members of one directory. A chunk is null if its member has changed or
  // cannot be read. Throws Error.
  static std::vector<ChunkPtr> check_together(std::span<const std::shared_ptr<SmallFetch>> fetches);

 private:
  std::shared_ptr<Chunk> read_for_later_check();
  ChunkPtr accept(const std::optional<FileStat>& stat);

  const std::shared_ptr<const Members> members_;
  const std::string path_;
  Piece piece_;
  const Members::Range range_;
  const Fetcher::Share share_;
  Reading reading_;
  bool is_checked_ = false;  // The reading sets this.
};

}  // namespace sievefs
