#include "sievefs/plan/piece_list.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace sievefs {
namespace {

// Small differences of either sign become small numbers.
uint64_t fold_sign(uint64_t difference) { return difference << 1 ^ (0 - (difference >> 63)); }
uint64_t unfold_sign(uint64_t folded) { return folded >> 1 ^ (0 - (folded & 1)); }

uint64_t read_number(const char*& bytes) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(*bytes++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

uint32_t read_nanos(const char*& bytes) {
  uint32_t nanos = 0;
  std::memcpy(&nanos, bytes, sizeof nanos);
  bytes += sizeof nanos;
  return nanos;
}

// Which optional fields an encoded piece has.
enum Flag : uint8_t {
  kIsPart = 1,
  kHasEnds = 2,
  kResumes = 4,
  kHasCtime = 8,
  kCtimeDiffersFromMtime = 16,
  kHasFileEnds = 32,
  kHasTextOffset = 64,
};

uint8_t get_flags(const Piece& piece) {
  const FileVersion& version = piece.version;
  const auto flag_if = [](bool is_set, Flag flag) { return is_set ? uint8_t{flag} : uint8_t{0}; };
  return flag_if(piece.length != version.size, kIsPart) | flag_if(piece.ends != 0, kHasEnds) |
         flag_if(piece.resumes, kResumes) | flag_if(version.ctime.has_value(), kHasCtime) |
         flag_if(version.ctime.value_or(version.mtime) != version.mtime, kCtimeDiffersFromMtime) |
         flag_if(piece.file_ends != 0, kHasFileEnds) |
         flag_if(piece.text_offset != 0, kHasTextOffset);
}

}  // namespace

void PieceList::append(const Piece& piece) {
  if (size_++ % kRestartEvery == 0) {
    restarts_.push_back(bytes_.size());
    last_path_.clear();
    last_seconds_ = 0;
    last_inode_ = 0;
  }
  const size_t shared = std::ranges::mismatch(piece.path, last_path_).in1 - piece.path.begin();
  const FileVersion& version = piece.version;
  const uint8_t flags = get_flags(piece);

  std::array<char, 128> numbers;  // NOLINT(*-member-init): only the first `used` bytes are read.
  size_t used = 0;
  const auto write_number = [&](uint64_t value) {
    for (; value >= 0x80; value >>= 7) numbers[used++] = static_cast<char>(value | 0x80);
    numbers[used++] = static_cast<char>(value);
  };
  const auto write_time = [&](Timestamp time, int64_t base_seconds) {
    write_number(fold_sign(static_cast<uint64_t>(time.seconds) - base_seconds));
    std::memcpy(&numbers[used], &time.nanos, sizeof time.nanos);
    used += sizeof time.nanos;
  };
  write_number(flags);
  write_number(shared);
  write_number(piece.path.size() - shared);
  write_number(version.size);
  write_time(version.mtime, last_seconds_);
  write_number(fold_sign(version.inode - last_inode_));
  if ((flags & kCtimeDiffersFromMtime) != 0) write_time(*version.ctime, version.mtime.seconds);
  if ((flags & kIsPart) != 0) {
    write_number(piece.offset);
    write_number(piece.length);
  }
  for (const uint64_t value : {piece.ends, piece.file_ends, piece.text_offset}) {
    if (value != 0) write_number(value);
  }
  bytes_.append(numbers.data(), used);
  bytes_.append(piece.path.substr(shared));
  last_path_ = piece.path;
  last_seconds_ = version.mtime.seconds;
  last_inode_ = version.inode;
}

void PieceList::shrink_to_fit() {
  bytes_.shrink_to_fit();
  restarts_.shrink_to_fit();
}

const Piece& PieceList::Reader::at(size_t index) {
  const size_t restart = index / kRestartEvery;
  if (index + 1 < next_ || next_ < restart * kRestartEvery) {
    next_ = restart * kRestartEvery;
    position_ = list_.restarts_[restart];
  }
  while (next_ <= index) read_next();
  return piece_;
}

void PieceList::Reader::read_next() {
  const char* bytes = &list_.bytes_[position_];
  FileVersion& version = piece_.version;
  if (next_++ % kRestartEvery == 0) version = {};
  const uint64_t flags = read_number(bytes);
  const auto read_optional = [&](Flag flag, uint64_t fallback) {
    return (flags & flag) != 0 ? read_number(bytes) : fallback;
  };
  const auto read_time = [&](int64_t base_seconds) {
    const auto seconds = static_cast<int64_t>(base_seconds + unfold_sign(read_number(bytes)));
    return Timestamp{seconds, read_nanos(bytes)};
  };
  const uint64_t shared = read_number(bytes);
  const uint64_t rest = read_number(bytes);
  version.size = read_number(bytes);
  version.mtime = read_time(version.mtime.seconds);
  version.inode += unfold_sign(read_number(bytes));
  version.ctime = (flags & kHasCtime) != 0 ? std::optional(version.mtime) : std::nullopt;
  if ((flags & kCtimeDiffersFromMtime) != 0) version.ctime = read_time(version.mtime.seconds);
  piece_.offset = read_optional(kIsPart, 0);
  piece_.length = read_optional(kIsPart, version.size);
  piece_.ends = read_optional(kHasEnds, 0);
  piece_.file_ends = read_optional(kHasFileEnds, 0);
  piece_.text_offset = read_optional(kHasTextOffset, 0);
  piece_.resumes = (flags & kResumes) != 0;

  if (path_.size() < shared + rest) path_.resize(shared + rest);
  std::memcpy(&path_[shared], bytes, rest);
  position_ = bytes + rest - list_.bytes_.data();
  piece_.path = {path_.data(), shared + rest};
}

}  // namespace sievefs
