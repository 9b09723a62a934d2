#include "sievefs/records/member.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

[[noreturn]] void fail_as(const Piece& piece, const char* how) {
  throw MemberChanged(
      fmt::format("'.{}' has {} since it was planned; plan again", printable(piece.path), how));
}

[[noreturn]] void fail_as_missing(const Piece& piece) {
  fail_as(piece, "been removed, or replaced by a link,");
}

const char* describe_change(const Piece& piece, const FileStat& now) {
  if (now.size > piece.version.size) {
    return "and is larger; plan again. If it is plain text that only grows, give --append-only";
  }
  if (now.size < piece.version.size) return "and is smaller; plan again";
  if (now.mtime != piece.version.mtime) {
    return "going by its mtime, though its size is the same; plan again. If the source is a copy, "
           "make it with `cp -a` or `rsync -a`";
  }
  return "in its ctime alone, as after `chmod`, `ln` or a rewrite that keeps the mtime; list the "
         "splits, and open this one again";
}

[[noreturn]] void fail_as_unplanned(const Piece& piece, const FileStat& now) {
  if (!now.is_file()) fail_as(piece, "been replaced by something that is not a file");
  throw MemberChanged(fmt::format("'.{}' has changed since it was planned, {}",
                                  printable(piece.path), describe_change(piece, now)));
}

}  // namespace

FileVersion get_version(const FileStat& stat) {
  return {stat.size, stat.mtime, stat.ctime, stat.identity.inode};
}

bool is_as_planned(const FileStat& stat, const Piece& piece) {
  return stat.is_file() && piece.version.matches(get_version(stat));
}

// Stored plans hold these values, so the formula must never change.
uint64_t hash_range_ends(uint64_t offset, uint64_t length,
                         absl::FunctionRef<void(uint64_t, std::span<char>)> read) {
  constexpr size_t kEndBytes = 1024;
  std::array<char, 2 * kEndBytes> buffer{};
  const std::span bytes = std::span(buffer).first(std::min<uint64_t>(length, buffer.size()));
  if (length == bytes.size()) {
    read(offset, bytes);
  } else {
    read(offset, bytes.first(kEndBytes));
    read(offset + length - kEndBytes, bytes.last(kEndBytes));
  }
  return XXH3_64bits(bytes.data(), bytes.size()) | 1;
}

Member::Member(const Source& source, const Piece& piece, const Source::Shortcut& shortcut)
    : source_(source), piece_(piece), file_(open(shortcut)) {}

Member::Member(const Source& source, const Piece& piece, Supply supply)
    : source_(source), piece_(piece), supply_(std::move(supply)) {}

std::string Member::name() const { return "." + printable(piece_.path); }

// A source with a cache can give any error, such as ENOENT or EIO, for a file that has been removed
// or replaced behind it. So an error stands only if a new look shows no change.
void Member::fail_if_changed() const {
  std::optional<FileStat> now;
  // The first look may only teach the kernel that the name now stands for something else.
  for (int looks = 1;; ++looks) {
    try {
      if (const auto file = source_.open_member(piece_.path, {})) now = file->stat();
      break;
    } catch (const Error& error) {
      if (error.code() == ENOENT) break;
      if (looks == 2) return;
    }
  }
  if (!now) fail_as_missing(piece_);
  const bool has_grown = piece_.ends != 0 && now->is_file() && now->size >= piece_.version.size;
  if (!has_grown && !is_as_planned(*now, piece_)) fail_as_unplanned(piece_, *now);
}

SourceFile Member::open(const Source::Shortcut& shortcut) const {
  try {
    if (auto file = source_.open_member(piece_.path, shortcut)) return std::move(*file);
  } catch (const Error&) {
    fail_if_changed();
    throw;
  }
  fail_as_missing(piece_);
}

const SourceFile& Member::file() const {
  if (!file_) file_ = open({});
  return *file_;
}

void Member::read_file(uint64_t offset, std::span<char> buffer) const {
  const SourceFile& opened = file();
  try {
    if (opened.read(offset, buffer) == buffer.size()) return;
  } catch (const Error&) {
    fail_if_changed();
    throw;
  }
  fail_as_changed();
}

void Member::read(uint64_t offset, std::span<char> buffer) const {
  if (!supply_) return read_file(offset, buffer);
  while (!buffer.empty()) {
    if (!chunk_ || offset - chunk_->offset >= chunk_->bytes.size()) {
      ChunkPtr next = supply_(offset);
      if (!next) {
        has_unchecked_bytes_ = true;
        return read_file(offset, buffer);
      }
      chunk_ = std::move(next);
    }
    const size_t count = chunk_->bytes.copy(buffer.data(), buffer.size(), offset - chunk_->offset);
    offset += count;
    buffer = buffer.subspan(count);
  }
}

std::shared_ptr<Chunk> Member::read_chunk(uint64_t offset, uint64_t length,
                                          Fetcher::Share share) const {
  auto chunk = std::make_shared<Chunk>();
  chunk->offset = offset;
  chunk->share = std::move(share);
  chunk->bytes.resize(length);
  read_file(offset, chunk->bytes);
  return chunk;
}

ChunkPtr Member::fetch(uint64_t offset, uint64_t length, Fetcher::Share share) const {
  const std::shared_ptr<Chunk> chunk = read_chunk(offset, length, std::move(share));
  chunk->stat = check_file();
  return chunk;
}

ChunkPtr Member::fetch_and_close(uint64_t offset, uint64_t length, const Fetcher::Share& share) && {
  // A file that may grow must stay open, since checking it can mean reading more.
  if (piece_.ends == 0 && source_.closing_spares_a_check(file())) {
    const std::shared_ptr<Chunk> chunk = read_chunk(offset, length, share);
    file_ = file().reopen_for_metadata();
    chunk->stat = file_->stat(Freshness::kUsual);
    file_.reset();
    if (is_as_planned(chunk->stat, piece_)) return chunk;
  }
  return fetch(offset, length, share);
}

size_t Member::read_up_to_end(uint64_t offset, std::span<char> buffer) const {
  const size_t count = std::min<uint64_t>(buffer.size(), size() - std::min(offset, size()));
  read(offset, buffer.first(count));
  return count;
}

uint64_t Member::hash_ends(uint64_t offset, uint64_t length) const {
  return hash_range_ends(offset, length,
                         [&](uint64_t from, std::span<char> buffer) { read_file(from, buffer); });
}

FileStat Member::check_unchanged() const {
  if (supply_ && !std::exchange(has_unchecked_bytes_, false)) {
    if (!chunk_) chunk_ = supply_(std::nullopt);
    if (chunk_) return chunk_->stat;
  }
  return check_file();
}

FileStat Member::stat_file() const {
  const SourceFile& opened = file();
  try {
    const std::optional<FileStat> known = source_.stat_without_asking(opened);
    if (known && is_as_planned(*known, piece_)) return *known;
    const FileStat now = opened.stat();
    source_.note_file(opened, now);
    return now;
  } catch (const Error&) {
    fail_if_changed();
    throw;
  }
}

bool Member::has_only_grown(const FileStat& now) const {
  const FileVersion& planned = piece_.version;
  // An empty file has no content to compare, so only its inode number shows a replacement.
  if (planned.size == 0) return planned.inode == 0 || planned.inode == now.identity.inode;
  return now.size >= planned.size && hash_ends(piece_.offset, piece_.length) == piece_.ends &&
         (piece_.file_ends == 0 || hash_ends(0, planned.size) == piece_.file_ends);
}

FileStat Member::check_file() const {
  const FileStat now = stat_file();
  if (is_as_planned(now, piece_)) return now;
  if (!now.is_file() || piece_.ends == 0) fail_as_unplanned(piece_, now);
  if (!has_only_grown(now)) fail_as(piece_, "been truncated, rewritten or replaced");
  return now;
}

void Member::refuse(std::string_view complaint) const {
  check_unchanged();
  throw Error(EINVAL, fmt::format("'{}' {}", name(), complaint));
}

void Member::fail_as_changed() const {
  fail_if_changed();  // A new look can often say how.
  fail_as(piece_, "changed");
}

}  // namespace sievefs
