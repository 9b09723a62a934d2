#include "sievefs/records/small_fetch.h"

#include "sievefs/base/threads.h"

namespace sievefs {

SmallFetch::SmallFetch(std::shared_ptr<const Members> members, const Piece& piece,
                       Members::Range range, Fetcher::Share share)
    : members_(std::move(members)),
      path_(piece.path),
      piece_(piece),
      range_(range),
      share_(std::move(share)),
      reading_([this] { return read_for_later_check(); }) {
  piece_.path = path_;
}

ChunkPtr SmallFetch::fetch_alone() const {
  const SteadyClock::time_point began = SteadyClock::now();
  ChunkPtr chunk = members_->open(piece_).fetch_and_close(range_.begin, range_.size(), share_);
  members_->note_fetch(began);
  return chunk;
}

std::shared_ptr<Chunk> SmallFetch::read_for_later_check() {
  const SteadyClock::time_point began = SteadyClock::now();
  const Member member = members_->open(piece_);
  const uint64_t sleeps = count_sleeps();
  std::shared_ptr<Chunk> chunk = member.read_chunk(range_.begin, range_.size(), share_);
  // Bytes from the page cache outdate no attributes, so a listing would prove nothing of them.
  is_checked_ = count_sleeps() == sleeps;
  chunk->stat = is_checked_ ? member.check_file() : member.file().stat(Freshness::kCached);
  members_->note_fetch(began);
  return chunk;
}

// The name must still lead to the file that was read. The cache may have lacked its birth time.
ChunkPtr SmallFetch::accept(const std::optional<FileStat>& stat) {
  const std::shared_ptr<Chunk> chunk = reading_.result();
  const FileIdentity& read = chunk->stat.identity;
  if (!stat || stat->identity.device != read.device || stat->identity.inode != read.inode ||
      !is_as_planned(*stat, piece_)) {
    return nullptr;
  }
  chunk->stat = *stat;
  return chunk;
}

std::vector<ChunkPtr> SmallFetch::check_together(
    std::span<const std::shared_ptr<SmallFetch>> fetches) {
  std::vector<ChunkPtr> chunks(fetches.size());
  std::vector<size_t> unchecked;
  std::vector<std::string> names;
  for (size_t i = 0; i < fetches.size(); ++i) {
    SmallFetch& fetch = *fetches[i];
    ChunkPtr chunk = fetch.reading_.result();
    if (chunk && fetch.is_checked_) {
      chunks[i] = std::move(chunk);
    } else if (chunk) {
      unchecked.push_back(i);
      names.push_back(fetch.path_.substr(fetch.directory().size() + 1));
    }
  }
  if (names.empty()) return chunks;
  const SmallFetch& first = *fetches.front();
  const auto stats = first.members_->source().stat_after_reading(first.directory(), names);
  for (size_t i = 0; i < names.size(); ++i) {
    chunks[unchecked[i]] = fetches[unchecked[i]]->accept(stats[i]);
  }
  return chunks;
}

}  // namespace sievefs
