#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/file_version.h"

namespace sievefs {

// A run of bytes in one version of a file: a row of a manifest.
struct Piece {
  std::string_view path;  // "/" plus the path below SOURCE.
  uint64_t offset = 0;
  uint64_t length = 0;
  FileVersion version = {};

  // A hash of its first and last bytes, by which it is known after its file has grown. 0 if the
  // file may not change at all.
  uint64_t ends = 0;

  // It goes on from where an earlier plan has left the file.
  bool resumes = false;

  // The same hash as `ends`, over all `version.size` bytes of the file. 0 if unknown, or if the
  // piece is the whole file.
  uint64_t file_ends = 0;

  // For a compressed or UTF-16 file: how many bytes of its decoded text earlier plans have held.
  uint64_t text_offset = 0;

  // Whether a list of files, or an archive, has its file here.
  bool is_first() const { return offset == 0 || resumes; }
  uint64_t end() const { return offset + length; }
  Piece part(uint64_t from, uint64_t count) const {
    return {path, from, count, version, 0, resumes && from == offset};
  }
};

// Pieces at about 25 bytes each: a path is stored as its difference from the one before.
class PieceList {
 public:
  // Reads a list that outlives it. Going forward is cheapest, but any jump is quick.
  class Reader {
   public:
    explicit Reader(const PieceList& list) : list_(list) {}

    // Valid until the next call.
    const Piece& at(size_t index);

   private:
    void read_next();

    const PieceList& list_;
    size_t next_ = 0;
    size_t position_ = 0;
    std::string path_;
    Piece piece_;
  };

  void append(const Piece& piece);
  void shrink_to_fit();

  bool operator==(const PieceList& other) const { return bytes_ == other.bytes_; }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t memory() const { return bytes_.capacity() + restarts_.capacity() * sizeof(size_t); }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    Reader reader(*this);
    for (size_t i = 0; i < size_; ++i) visit(reader.at(i));
  }

 private:
  static constexpr size_t kRestartEvery = 16;  // Pieces between two that are stored in full.

  std::string bytes_;
  std::vector<size_t> restarts_;
  size_t size_ = 0;
  std::string last_path_;
  int64_t last_seconds_ = 0;
  uint64_t last_inode_ = 0;
};

}  // namespace sievefs
