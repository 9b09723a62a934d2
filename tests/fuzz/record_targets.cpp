// The targets for decoders, record scanners and headers. In each, the first byte picks the options.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "sievefs/codecs/decoding.h"
#include "sievefs/records/csv_row_reader.h"
#include "sievefs/records/opening.h"
#include "targets.h"

namespace sievefs {
namespace {

unsigned take_options(std::string_view& input) {
  if (input.empty()) return 0;
  return static_cast<unsigned char>(std::exchange(input, input.substr(1)).front());
}

// Nothing if it is refused. A small input can expand without end, so this stops early.
std::optional<std::string> decode(std::string_view input, std::string_view path, size_t step,
                                  bool goes_by_copies) try {
  constexpr size_t kEnough = 1 << 14;
  const auto fetch = [&](uint64_t offset, std::span<char> buffer) {
    return input.copy(buffer.data(), buffer.size(), offset);
  };
  auto decoding = std::make_unique<Decoding>();
  std::string text;
  std::string block(step, '\0');
  while (const size_t count = decoding->read_some(fetch, block, path)) {
    text.append(block, 0, count);
    if (text.size() >= kEnough) return std::nullopt;
    if (auto copy = goes_by_copies ? decoding->copy() : nullptr) decoding = std::move(copy);
  }
  return text;
} catch (const DecodeError&) {
  return std::nullopt;
}

std::vector<size_t> find_starts(std::string_view text, RecordScanner& scanner, size_t step) {
  std::vector<size_t> starts;
  for (size_t at = 0; at < text.size(); at += step) {
    scanner.scan(text.substr(at, step), [&](size_t start) { starts.push_back(at + start); });
  }
  return starts;
}

// A plain reader of CSV with one delimiter, in which any line end ends a row.
std::vector<size_t> find_rows(std::string_view text, char delimiter) {
  enum class State { kFieldStart, kPlain, kQuoted, kAfterQuote } state = State::kFieldStart;
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    const char before = i == 0 ? '\n' : text[i - 1];
    if (state != State::kQuoted && (before == '\n' || (before == '\r' && byte != '\n'))) {
      starts.push_back(i);
    }
    if (state == State::kQuoted) {
      if (byte == '"') state = State::kAfterQuote;
    } else if (byte == delimiter || byte == '\n' || byte == '\r') {
      state = State::kFieldStart;
    } else {
      state = byte == '"' && state != State::kPlain ? State::kQuoted : State::kPlain;
    }
  }
  return starts;
}

}  // namespace

void fuzz_codecs(std::string_view input) {
  constexpr std::array<std::string_view, 4> kPaths{"/a", "/a.deflate", "/a.lz4", "/a.snappy"};
  const unsigned options = take_options(input);
  const size_t step = options + 1;
  const std::string_view path = kPaths[options % kPaths.size()];
  const std::optional<std::string> text = decode(input, path, 1 << 12, false);
  require(text == decode(input, path, step, true), "the text is the same however it is read");
  require(Decoding::is_needed(input, path) || !text || text == input,
          "plain bytes stay as they are");
}

void fuzz_records(std::string_view input) {
  const unsigned options = take_options(input);
  const DialectMask rfc_4180_dialects = std::max(options >> 4, 1U);
  const bool has_all_styles = (options & 8) != 0;
  const DialectMask candidates =
      has_all_styles ? select_by_delimiters(rfc_4180_dialects) : rfc_4180_dialects;
  const Syntax syntax{
      static_cast<Syntax::Kind>(options & 3), (options & 4) != 0, {candidates, rfc_4180_dialects}};
  RecordScanner whole(syntax);
  RecordScanner by_steps(syntax);
  RecordScanner skipping(syntax);
  const std::vector<size_t> starts = find_starts(input, whole, input.size());
  require(starts == find_starts(input, by_steps, 1 + input.size() % 7), "steps change nothing");
  skipping.skip(input);
  require(std::pair(skipping.is_complete(), skipping.is_in_quotes()) ==
              std::pair(whole.is_complete(), whole.is_in_quotes()),
          "skipping ends as scanning does");
  if (syntax.kind != Syntax::Kind::kCsv) return;
  const DialectMask remaining = whole.get_csv_scanner().get_dialects().candidates;
  for (unsigned i = 0; i < 64; ++i) {
    if ((remaining >> i & 1) == 0) continue;
    std::vector<size_t> row_starts{0};
    CsvRowReader reader(input, syntax.dialects, i, syntax.cr_ends_line);
    while (const auto row = reader.read_row()) row_starts.push_back(row->end_offset);
    row_starts.pop_back();
    require(std::ranges::includes(row_starts, starts), "a start is one in every remaining dialect");
    require(!std::has_single_bit(candidates) || row_starts == starts,
            "with one dialect, every row is found");
    require(i >= kDelimiterCount || !syntax.cr_ends_line ||
                row_starts == find_rows(input, kKnownDelimiters[i]),
            "the row reader implements RFC 4180");
  }
}

void fuzz_opening(std::string_view input) {
  const unsigned bits = take_options(input);
  const uint64_t header_lines = bits & 3;
  const RecordOptions options{(bits & 4) != 0, header_lines > 0 || (bits & 8) != 0, header_lines,
                              static_cast<RecordFormat>((bits >> 4) % kRecordFormatNames.size())};
  std::string text(input.substr(0, kFirstLook - 1));
  const Opening opening =
      read_opening(text, [](std::span<char> /*buffer*/) { return size_t{0}; }, "/a.csv", options);
  require(opening.body_start <= text.size(), "the body starts within the text");
  require(text.substr(0, opening.body_start).ends_with(opening.header), "the header precedes it");
  require(opening.comment_size <= opening.header.size(), "the comments are part of the header");
  require(options.header || opening.header.empty() || opening.format == RecordFormat::kSam ||
              opening.format == RecordFormat::kVcf,
          "only SAM and VCF have a header without --header");
}

}  // namespace sievefs
