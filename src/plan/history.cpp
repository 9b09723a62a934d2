#include "sievefs/plan/history.h"

#include <fmt/compile.h>
#include <xxhash.h>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/units.h"
#include "sievefs/plan/manifest.h"

namespace sievefs {

namespace {

constexpr size_t kHexDigits = 16;
constexpr size_t kFingerprintRowBytes = 3 * (kHexDigits + 1);

std::string format_checksum(std::string_view rows, std::string_view history_hash) {
  const uint64_t seed = XXH3_64bits(history_hash.data(), history_hash.size());
  return fmt::format("{:016x}\n", XXH3_64bits_withSeed(rows.data(), rows.size(), seed));
}

}  // namespace

std::string to_text(const History& history) {
  std::string text;
  auto row = history.rows.begin();
  history.pieces.for_each([&](const Piece& piece) {
    append_manifest_row(text, piece);
    text.pop_back();
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("\t{:x}\t{}"), piece.ends,
                   row->absent_plan_count);
    if (row->absent_since != 0) text += fmt::format("\t{}", row->absent_since);
    text += '\n';
    ++row;
  });
  return text;
}

std::string hash_history(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

History parse_history(std::string_view text, std::string_view name) {
  History history;
  std::string path;
  for_each_line(text, name, [&](std::string_view line, size_t /*number*/) {
    const Cells cells = split_cells(line);
    if (cells.size() != 7 && cells.size() != 8) {
      throw Error(EINVAL, "a row needs seven or eight columns with tabs between");
    }
    Piece piece = parse_piece(cells, path);
    piece.ends = parse_ends_value(cells[5]);
    History::Row row;
    row.absent_plan_count = std::min<uint64_t>(parse_count(cells[6]), UINT8_MAX);
    if (cells.size() == 8) row.absent_since = std::min<uint64_t>(parse_count(cells[7]), INT64_MAX);
    history.add(piece, row);
  });
  return history;
}

uint64_t get_fingerprints_file_size(size_t row_count) {
  return row_count * kFingerprintRowBytes + kHexDigits + 1;
}

std::string format_fingerprints(std::span<const std::optional<Fingerprint>> fingerprints,
                                std::string_view history_hash) {
  std::string text;
  text.reserve(get_fingerprints_file_size(fingerprints.size()));
  for (const std::optional<Fingerprint>& fingerprint : fingerprints) {
    if (fingerprint) {
      fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:016x}\t{:016x}\t{:016x}\n"),
                     fingerprint->size, fingerprint->head_crc, fingerprint->crc);
    } else {
      text.append(kFingerprintRowBytes - 1, '-') += '\n';
    }
  }
  text += format_checksum(text, history_hash);
  return text;
}

void parse_fingerprints(std::string_view text, std::string_view name, std::string_view history_hash,
                        History& history) {
  const std::string_view rows = text.substr(0, history.rows.size() * kFingerprintRowBytes);
  if (text.size() != get_fingerprints_file_size(history.rows.size()) ||
      text.substr(rows.size()) != format_checksum(rows, history_hash)) {
    throw Error(EINVAL, fmt::format("'{}' does not match its checksum: it has been edited or "
                                    "truncated, or belongs to another plan",
                                    printable(name)));
  }
  for (size_t i = 0; i < history.rows.size(); ++i) {
    const std::string_view row = rows.substr(i * kFingerprintRowBytes);
    if (row.starts_with('-')) continue;
    const auto parse_column = [&](size_t column) {
      return parse_ends_value(row.substr(column * (kHexDigits + 1), kHexDigits));
    };
    history.rows[i].fingerprint = {
        .head_crc = parse_column(1), .size = parse_column(0), .crc = parse_column(2)};
  }
}

}  // namespace sievefs
