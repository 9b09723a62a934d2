#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sievefs/base/error.h"
#include "sievefs/plan/piece_list.h"
#include "sievefs/source/source.h"

namespace sievefs {

// A file is no longer as it was planned. The source's own ESTALE is a plain Error.
class MemberChanged : public Error {
 public:
  explicit MemberChanged(const std::string& message) : Error(ESTALE, message) {}
};

// Part of a member that was fetched ahead of need, and was checked after it was read.
struct Chunk {
  uint64_t offset = 0;
  std::string bytes;
  FileStat stat;
  Fetcher::Share share;
};
using ChunkPtr = std::shared_ptr<const Chunk>;

FileVersion get_version(const FileStat& stat);

// Whether `stat` is that of a regular file with the version that `piece` was planned for.
bool is_as_planned(const FileStat& stat, const Piece& piece);

// A value for Piece::ends, from the first and last bytes of a range. `read` fills a buffer from an
// offset.
uint64_t hash_range_ends(uint64_t offset, uint64_t length,
                         absl::FunctionRef<void(uint64_t, std::span<char>)> read);

// The open file that a piece comes from, as large as it was planned; the piece must outlive it.
// Calls throw Error, naming it: MemberChanged if it is missing or has changed.
class Member {
 public:
  Member(const Source& source, const Piece& piece, const Source::Shortcut& shortcut = {});

  // Gives the chunk that holds this offset; without one, any of the member's. Null if there is
  // none.
  using Supply = std::function<ChunkPtr(std::optional<uint64_t> offset)>;

  // This opens the file only for what the supply lacks, and is for one thread alone.
  Member(const Source& source, const Piece& piece, Supply supply);

  // "./path", safe to show.
  std::string name() const;
  const Piece& piece() const { return piece_; }
  uint64_t size() const { return piece_.version.size; }
  const SourceFile& file() const;

  // Whether all of the file has been fetched.
  bool is_in_memory() const { return chunk_ && chunk_->bytes.size() == size(); }

  // Fills all of `buffer`.
  void read(uint64_t offset, std::span<char> buffer) const;

  // Fills as much of it as the file has.
  size_t read_up_to_end(uint64_t offset, std::span<char> buffer) const;

  // The caller must check the file, and give the chunk its attributes.
  std::shared_ptr<Chunk> read_chunk(uint64_t offset, uint64_t length, Fetcher::Share share) const;

  // Reads this range, and checks it.
  ChunkPtr fetch(uint64_t offset, uint64_t length, Fetcher::Share share) const;

  // The same, for one who wants no more of the file. That can take a request less.
  ChunkPtr fetch_and_close(uint64_t offset, uint64_t length, const Fetcher::Share& share) &&;

  // A value for Piece::ends, from the first and last bytes of this range.
  uint64_t hash_ends(uint64_t offset, uint64_t length) const;

  // Compares it with the plan. Nothing read may be used without this.
  FileStat check_unchanged() const;

  // The same for the file itself, whatever has been supplied.
  FileStat check_file() const;

  // Throws EINVAL, with these words after its name; or MemberChanged, if that may be the cause.
  [[noreturn]] void refuse(std::string_view complaint) const;

  [[noreturn]] void fail_as_changed() const;

 private:
  void fail_if_changed() const;
  SourceFile open(const Source::Shortcut& shortcut) const;
  void read_file(uint64_t offset, std::span<char> buffer) const;
  FileStat stat_file() const;
  bool has_only_grown(const FileStat& now) const;

  const Source& source_;
  const Piece& piece_;
  const Supply supply_;

  // A const call changes these only if there is a supply.
  mutable std::optional<SourceFile> file_;
  mutable ChunkPtr chunk_;
  mutable bool has_unchecked_bytes_ = false;
};

}  // namespace sievefs
