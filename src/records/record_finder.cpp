#include "sievefs/records/record_finder.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "sievefs/base/units.h"

namespace sievefs {
namespace {

constexpr uint64_t kLongestRecord = 1 << 30;
constexpr size_t kInterval = 128 << 10;  // Between two states that are kept.
constexpr size_t kFirstRead = 1 << 10;   // Most lines are short, and a few are enormous.

// Valid until the thread's next call.
std::string_view read_text(const Member& member, uint64_t offset, size_t size) {
  // On AMD CPUs, the kernel's copy is four times slower if the destination is a few bytes after the
  // source, modulo the page size. So both get the same offset in their pages.
  constexpr size_t kPageSize = 4096;
  static thread_local std::vector<char> block(kInterval + RecordScanner::kMaxLookaheadBytes +
                                              kPageSize);
  const size_t padding = (offset - reinterpret_cast<uintptr_t>(block.data())) % kPageSize;
  const std::span buffer = std::span(block).subspan(padding, size);
  return {buffer.data(), member.read_up_to_end(offset, buffer)};
}

void check_syntax(const Member& member, const RecordScanner& scanner, uint64_t position) {
  if (!scanner.is_lost()) return;
  member.refuse(fmt::format(
      "is not FASTQ in records of four lines, before byte {}; give --records another format, or "
      "leave the file whole",
      format_count(position)));
}

void check_length(const Member& member, const Syntax& syntax, uint64_t searched,
                  uint64_t position) {
  if (searched <= kLongestRecord) return;
  std::string_view advice = "give --records another format, or leave the file whole";
  if (syntax.kind == Syntax::Kind::kCsv) advice = kDialectAdvice;
  if (syntax.record_start) advice = "no line there matches --record-start";
  member.refuse(fmt::format("has a record over the limit of 1 GiB, around byte {}; {}",
                            format_count(position), advice));
}

}  // namespace

RecordScanner RecordFinder::scanner_at(const Member& member, uint64_t position) {
  RecordScanner scanner = states_.back();
  if (!scanner.needs_history()) {
    if (position > origin_) scanner.skip(read_text(member, position - 1, 1));
    return scanner;
  }
  const size_t state_index = (position - origin_) / kInterval;
  const size_t read_size = kInterval + scanner.get_lookahead_size();
  for (size_t index = states_.size(); index <= state_index; ++index) {
    const uint64_t offset = origin_ + (index - 1) * kInterval;
    const std::string_view text = read_text(member, offset, read_size);
    scanner.skip(text, kInterval);
    check_syntax(member, scanner, offset + kInterval);
    // A state that was computed with too little lookahead is invalid once the file has grown.
    if (text.size() == read_size) states_.push_back(scanner);
  }
  return state_index < states_.size() ? states_[state_index] : scanner;
}

// Returns the dialects that fit the whole table.
DialectMask RecordFinder::find_final_dialects(const Member& member) {
  if (final_dialects_) return *final_dialects_;
  const uint64_t offset = member.size() - (member.size() - origin_) % kInterval;
  CsvScanner scanner = scanner_at(member, offset).get_csv_scanner();
  scanner.skip_text(read_text(member, offset, kInterval));
  if (!may_grow_) scanner.eliminate_unclosed_dialects();
  return final_dialects_.emplace(scanner.get_dialects().candidates);
}

const RecordFinder::Window& RecordFinder::window_at(const Member& member, uint64_t position,
                                                    uint64_t searched) {
  check_length(member, syntax_, searched, position);
  position = std::min(position, member.size() - 1);
  if (position >= window_.begin && position < window_.end) return window_;
  const size_t size = states_.front().needs_history()
                          ? kInterval
                          : std::bit_floor(std::clamp<uint64_t>(searched, kFirstRead, kInterval));
  Window window{position - (position - origin_) % size, 0, {}};
  window.end = std::min(window.begin + size, member.size());
  const auto scan_window = [&](DialectMask dialects) {
    RecordScanner scanner = scanner_at(member, window.begin);
    scanner.get_csv_scanner().restrict_dialects(dialects);
    window.starts.clear();
    scanner.scan(
        read_text(member, window.begin, size + scanner.get_lookahead_size()),
        [&](size_t start) { window.starts.push_back(window.begin + start); }, size);
    return scanner;
  };
  RecordScanner scanner = scan_window(~DialectMask{0});
  // A dialect that has hidden a row start can be violated further on, as after the `'` in `'tis`.
  const CsvScanner& csv = scanner.get_csv_scanner();
  if (const DialectMask continuing = csv.get_continuing_dialects();
      continuing != 0 && continuing != csv.get_dialects().preferred) {
    scanner = scan_window(find_final_dialects(member));
  }
  check_syntax(member, scanner, window.end);
  if (window.end == member.size() && scanner.is_complete()) window.starts.push_back(window.end);
  return window_ = std::move(window);
}

std::optional<uint64_t> RecordFinder::first_in(const Member& member, uint64_t floor,
                                               uint64_t ceiling) {
  if (origin_ >= member.size()) return std::nullopt;
  const uint64_t from = std::max(floor + 1, origin_);
  for (uint64_t at = from; at <= ceiling;) {
    const Window& window = window_at(member, at, at - from);
    const auto found = std::ranges::upper_bound(window.starts, floor);
    if (found != window.starts.end()) {
      return *found <= ceiling ? std::optional(*found) : std::nullopt;
    }
    if (window.end == member.size()) break;
    at = window.end;
  }
  return std::nullopt;
}

std::optional<uint64_t> RecordFinder::last_in(const Member& member, uint64_t floor,
                                              uint64_t ceiling) {
  if (origin_ >= member.size()) return std::nullopt;
  for (uint64_t at = ceiling; at > floor && at >= origin_;) {
    const Window& window = window_at(member, at, ceiling - at);
    const auto after = std::ranges::upper_bound(window.starts, ceiling);
    if (after != window.starts.begin()) {
      return after[-1] > floor ? std::optional(after[-1]) : std::nullopt;
    }
    if (window.begin == 0) break;
    at = window.begin - 1;
  }
  return std::nullopt;
}

}  // namespace sievefs
