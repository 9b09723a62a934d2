#include "sievefs/records/record_stream.h"

#include <algorithm>

#include "sievefs/base/in_order.h"
#include "sievefs/records/feed.h"
#include "sievefs/records/piece_records.h"
#include "sievefs/records/record_labeler.h"
#include "sievefs/records/shared_header.h"

namespace sievefs {
namespace {

// What the check of some members has found.
struct Findings {
  SharedHeader header;
  size_t last_with_records = 0;
};

// Gathers one task's output into blocks, and hands on none before its member has been checked.
class TaskWriter {
 public:
  TaskWriter(const RecordLabel& label, TextSink sink) : label_(label), sink_(sink) {}

  void write(PieceRecords& records, bool is_followed) {
    const Member& member = records.member();
    std::optional<RecordLabeler> labeler;
    if (label_) labeler.emplace(records, label_(member.piece().path), block_);
    const bool checks_quotes = is_followed && records.may_end_in_quotes();
    RecordScanner scanner(records.opening().syntax);
    std::optional<char> last;
    records.stream([&](std::string_view text) {
      last = text.back();
      if (labeler) labeler->add_text(std::exchange(text, {}));
      if (checks_quotes) scanner.skip(text);
      if (text.size() < kBlock) block_ += std::exchange(text, {});
      if (block_.size() + text.size() < kBlock) return;
      member.check_unchanged();
      flush();
      if (!text.empty()) sink_(text);
    });
    member.check_unchanged();
    if (scanner.is_in_quotes()) fail_for_open_quote(member.piece().path);
    const std::string_view ending = last ? text_of(records.opening().ending_after(*last)) : "";
    if (labeler) return labeler->finish_piece(ending);
    block_ += ending;
  }

  void flush() {
    if (!block_.empty()) sink_(block_);
    block_.clear();
  }

 private:
  static constexpr size_t kBlock = 128 << 10;

  const RecordLabel& label_;
  const TextSink sink_;
  std::string block_;
};

}  // namespace

void stream_records(std::span<const Split> splits, const Source& source, const RecordLabel& label,
                    TextSink sink) {
  const auto members =
      std::make_shared<Members>(join_pieces(splits), Members::Extent::kPieces, source);
  std::vector<size_t> ends;
  for (const Split& split : splits) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + split.pieces.size());
  }
  const auto options_of = [&](size_t index) -> const RecordOptions& {
    return splits[std::ranges::upper_bound(ends, index) - ends.begin()].records;
  };

  std::vector<PieceRun> runs = members->runs_to_check();
  std::vector<Findings> findings(runs.size());
  members->check(runs, true, [&](size_t run, size_t index, const Member& member) {
    const PieceRecords records(member, options_of(index));
    member.check_unchanged();
    findings[run].header.add(records.opening(), member.piece().path);
    if (records.has_records()) findings[run].last_with_records = index;
  });
  Findings all;
  for (const Findings& some : std::exchange(findings, {})) {
    all.header.add(some.header);
    all.last_with_records = std::max(all.last_with_records, some.last_with_records);
  }
  if (label && !all.header.text().empty()) sink(label(all.header.path()));
  sink(all.header.text());

  runs = members->runs_to_read();
  const auto produce = [&](size_t run, TextSink emit) {
    TaskWriter writer(label, emit);
    const std::shared_ptr<Feed> feed = Feed::if_needed(members, Feed::Pace::kEager, runs[run]);
    Members::Reader reader(*members, feed.get());
    for (size_t i = runs[run].begin; i < runs[run].end; ++i) {
      const Member member = reader.open(i);
      PieceRecords records(member, options_of(i));
      writer.write(records, i < all.last_with_records);
    }
    writer.flush();
  };
  produce_in_order(runs.size(), produce, sink);
}

}  // namespace sievefs
