#include "sievefs/records/seekable_records.h"

#include <algorithm>

namespace sievefs {

SeekableRecords::SeekableRecords(Members& members, const RecordOptions& options, TextCache& cache)
    : cache_(cache), extents_(members.pieces().size()) {
  const std::vector<PieceRun> runs = members.runs_to_check();
  std::vector<SharedHeader> headers(runs.size());
  members.check(runs, true, [&](size_t run, size_t index, const Member& member) {
    PieceRecords records(member, options);
    member.check_unchanged();
    headers[run].add(records.opening(), member.piece().path);
    extents_[index] = measure(records, index + 1 < extents_.size());
  });
  for (const SharedHeader& header : headers) header_.add(header);

  uint64_t size = header_.text().size();
  std::optional<size_t> unclosed;
  for (size_t i = 0; i < extents_.size(); ++i) {
    Extent& extent = extents_[i];
    if (unclosed && extent.length > 0) {
      fail_for_open_quote(PieceList::Reader(members.pieces()).at(*unclosed).path);
    }
    if (extent.ends_in_quotes) unclosed = i;
    size += extent.length + text_of(extent.ending).size();
    extent.end = size;
  }
}

SeekableRecords::Extent SeekableRecords::measure(PieceRecords& records, bool is_followed) const {
  if (!records.has_records()) return {};
  Extent extent{.begin = records.begin()};
  const bool checks_quotes = is_followed && records.may_end_in_quotes();
  if (records.end() == PieceRecords::kToTheEnd) {
    const TextCache::Survey survey = cache_.survey(records.member(), records.opening());
    extent.is_decoded = true;
    extent.length = survey.size - extent.begin;
    if (extent.length > 0) extent.ending = records.opening().ending_after(survey.last);
    extent.ends_in_quotes = checks_quotes && survey.ends_in_quotes;
    return extent;
  }
  extent.length = records.end() - extent.begin;
  extent.ending = records.opening().ending_after(records.last_byte());
  if (checks_quotes) {
    RecordScanner scanner(records.opening().syntax);
    records.stream([&](std::string_view text) { scanner.skip(text); });
    extent.ends_in_quotes = scanner.is_in_quotes();
    records.member().check_unchanged();
  }
  return extent;
}

// No read opens a member that has no records, so it is checked by the reads that reach its offset.
void SeekableRecords::check_empty_members(Members::Reader& members, uint64_t begin,
                                          uint64_t end) const {
  for (auto extent = std::ranges::lower_bound(extents_, begin, {}, &Extent::end);
       extent != extents_.end() && extent->end <= end; ++extent) {
    if (extent->length == 0) members.open(extent - extents_.begin()).check_unchanged();
  }
}

void SeekableRecords::read(Members::Reader& members, uint64_t offset,
                           std::span<char> buffer) const {
  check_empty_members(members, offset, offset + buffer.size());
  if (const std::string_view header = header_.text(); offset < header.size()) {
    const size_t count = header.copy(buffer.data(), buffer.size(), offset);
    offset += count;
    buffer = buffer.subspan(count);
  }
  auto extent = std::ranges::upper_bound(extents_, offset, {}, &Extent::end);
  for (; !buffer.empty(); ++extent) {
    const std::string_view ending = text_of(extent->ending);
    const uint64_t at = extent->length + ending.size() - (extent->end - offset);
    std::span<char> part = buffer.first(std::min<uint64_t>(buffer.size(), extent->end - offset));
    offset += part.size();
    buffer = buffer.subspan(part.size());
    for (; !part.empty() && at + part.size() > extent->length; part = part.first(part.size() - 1)) {
      part.back() = ending[at + part.size() - 1 - extent->length];
    }
    if (part.empty()) continue;
    const Member member = members.open(extent - extents_.begin());
    const uint64_t from = extent->begin + at;
    extent->is_decoded ? cache_.read(member, extent->begin + extent->length, from, part)
                       : member.read(from, part);
    member.check_unchanged();
  }
}

}  // namespace sievefs
