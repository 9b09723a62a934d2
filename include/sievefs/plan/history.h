#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/plan/piece_list.h"

namespace sievefs {

inline constexpr std::string_view kHistoryName = "history";
inline constexpr std::string_view kFingerprintsName = "fingerprints";

// Identifies the first `size` bytes of a file's decoded text, whatever its name and compression.
struct Fingerprint {
  static constexpr size_t kHeadBytes = 1024;

  uint64_t head_crc = 0;  // CRC-64 of the first min(size, kHeadBytes) bytes.
  uint64_t size = 0;
  uint64_t crc = 0;  // CRC-64 of all `size` bytes.

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;
};

// All that a plan and the plans before it have held. A file has one piece that starts at offset 0.
// A file that is carried over from a plan of version 1 or 2 can have further pieces.
struct History {
  // What is stored with each piece.
  struct Row {
    std::optional<Fingerprint> fingerprint = {};
    // If true, `fingerprint` is absent or covers only the start of the held text. The rest is
    // hashed when the fingerprints file is read, so that making a plan does not read whole files.
    bool needs_hashing = false;
    uint8_t absent_plan_count = 0;  // How many consecutive plans have lacked the file.
    int64_t absent_since = 0;       // The time of the first of them, in seconds; 0 if unknown.
  };

  PieceList pieces;
  std::vector<Row> rows;

  void add(const Piece& piece, const Row& row) {
    pieces.append(piece);
    rows.push_back(row);
  }
};

std::string to_text(const History& history);

// What plan.json says of that text, so that damage shows.
std::string hash_history(std::string_view text);

// Throws Error, with `name` and the line.
History parse_history(std::string_view text, std::string_view name);

// The fingerprints file has rows of a fixed width, so its size is known before any file is hashed.
uint64_t get_fingerprints_file_size(size_t row_count);

// The last line is a checksum of the rows and of `history_hash`.
std::string format_fingerprints(std::span<const std::optional<Fingerprint>> fingerprints,
                                std::string_view history_hash);

// Sets the fingerprint of each row of `history`. Throws Error, with `name`.
void parse_fingerprints(std::string_view text, std::string_view name, std::string_view history_hash,
                        History& history);

}  // namespace sievefs
