#include "sievefs/splits/tar_file.h"

#include <algorithm>

#include "sievefs/records/feed.h"
#include "sievefs/splits/tar_header.h"

namespace sievefs {
namespace {

uint64_t size_in_archive(const Piece& piece) {
  return !piece.is_first() ? 0 : tar_header_size(piece) + round_up(piece.version.size, kTarBlock);
}

// `offset` counts from the start of the file's header.
void fill_entry(const Member& member, uint64_t offset, std::span<char> buffer) {
  const Piece& file = member.piece();
  const size_t header_size = tar_header_size(file);
  size_t filled = 0;
  if (offset == 0 && buffer.size() >= header_size) {
    write_tar_header(file, buffer.first(filled = header_size));
  } else if (offset < header_size) {
    std::string header(header_size, '\0');
    write_tar_header(file, header);
    filled = header.copy(buffer.data(), buffer.size(), offset);
  }
  if (filled < buffer.size()) {
    filled += member.read_up_to_end(offset + filled - header_size, buffer.subspan(filled));
    std::ranges::fill(buffer.subspan(filled), '\0');
  }
  member.check_unchanged();
}

}  // namespace

TarFile::TarFile(std::shared_ptr<const PieceList> pieces, const Source& source)
    : MemberFile(
          std::make_shared<Members>(std::move(pieces), Members::Extent::kWholeFiles, source)) {
  size_t count = 0;
  members()->pieces().for_each([&](const Piece& piece) {
    if (count++ % kPiecesPerPage == 0) page_starts_.push_back(members_size_);
    members_size_ += size_in_archive(piece);
  });
}

uint64_t TarFile::size() const { return members_size_ + tar_ending_size(members_size_); }

void TarFile::fill_from(Members::Reader& members, uint64_t offset, std::span<char> buffer) const {
  const uint64_t end = std::clamp(members_size_, offset, offset + buffer.size());
  std::ranges::fill(buffer.subspan(end - offset), '\0');
  if (end == offset) return;
  const size_t page = std::ranges::upper_bound(page_starts_, offset) - page_starts_.begin() - 1;
  size_t next = page * kPiecesPerPage;
  for (uint64_t begin = page_starts_[page]; begin < end; ++next) {
    const uint64_t size = size_in_archive(members.piece(next));
    const uint64_t from = std::max(begin, offset);
    const uint64_t to = std::min(begin + size, end);
    if (from < to) {
      fill_entry(members.open(next), from - begin, buffer.subspan(from - offset, to - from));
    }
    begin += size;
  }
}

void TarFile::stream(TextSink sink) const {
  constexpr size_t kBlock = 512 << 10;
  if (const std::shared_ptr<Feed> feed = Feed::if_needed(members(), Feed::Pace::kEager)) {
    Members::Reader reader(*members(), feed.get());
    std::string block;
    for (uint64_t offset = 0; offset < size(); offset += kBlock) {
      block.resize(std::min<uint64_t>(kBlock, size() - offset));
      fill_from(reader, offset, block);
      sink(block);
    }
    return;
  }
  const auto produce = [&](size_t block, TextSink emit) {
    static thread_local std::vector<char> buffer(kBlock);
    emit({buffer.data(), read(block * kBlock, buffer)});
  };
  produce_in_order(round_up(size(), kBlock) / kBlock, produce, sink);
}

}  // namespace sievefs
