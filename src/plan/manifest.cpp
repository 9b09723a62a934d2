#include "sievefs/plan/manifest.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/compile.h>

#include <array>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/base/units.h"

namespace sievefs {
namespace {

Timestamp parse_mtime(std::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(absl::string_view(text.data(), text.size()), absl::MaxSplits('.', 1));
  Timestamp time;
  if (!absl::SimpleAtoi(parts.first, &time.seconds) || parts.second.size() != 9 ||
      !absl::SimpleAtoi(parts.second, &time.nanos)) {
    throw Error(EINVAL, quote(text) + " is not an mtime: seconds, '.' and nine digits");
  }
  return time;
}

// Returns a copy of `pieces`, after `update` has applied one line of `text` to each.
PieceList apply_rows(const PieceList& pieces, std::string_view text, std::string_view name,
                     absl::FunctionRef<void(std::string_view line, Piece& piece)> update) {
  constexpr const char* kRule = "it needs a row of hex digits for each row of the manifest";
  PieceList::Reader reader(pieces);
  PieceList updated;
  for_each_line(text, name, [&](std::string_view line, size_t /*number*/) {
    if (updated.size() == pieces.size()) throw Error(EINVAL, kRule);
    Piece piece = reader.at(updated.size());
    update(line, piece);
    updated.append(piece);
  });
  if (updated.size() < pieces.size()) throw Error(EINVAL, printable(name) + ": " + kRule);
  return updated;
}

}  // namespace

void append_manifest_row(std::string& out, const Piece& piece) {
  out += '.';
  append_escaped(out, piece.path);
  std::array<char, 128> numbers{};
  out.append(numbers.data(),
             fmt::format_to(numbers.data(), FMT_COMPILE("\t{}\t{}\t{}\t{}.{:09}\n"), piece.offset,
                            piece.length, piece.version.size, piece.version.mtime.seconds,
                            piece.version.mtime.nanos));
}

void append_list0_row(std::string& out, const Piece& piece) {
  if (!piece.is_first()) return;
  out += '.';
  out += piece.path;
  out += '\0';
}

void append_ends_row(std::string& out, const Piece& piece) {
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:016x}\n"), piece.ends);
}

void append_continuation_row(std::string& out, const Piece& piece) {
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{:016x}\t{}\n"), piece.file_ends,
                 piece.text_offset);
}

Cells split_cells(std::string_view row) {
  Cells cells;
  for (const absl::string_view cell :
       absl::StrSplit(absl::string_view(row.data(), row.size()), '\t')) {
    cells.emplace_back(cell.data(), cell.size());
  }
  return cells;
}

std::string parse_path(std::string_view text) {
  const auto path = unescape(text.substr(text.starts_with("./") ? 2 : 0));
  if (!path || path->contains('\0')) {
    throw Error(EINVAL, quote(text) + R"( has a bad escape; write a backslash as \\)");
  }
  const std::string names = "/" + *path + "/";
  for (const char* bad : {"//", "/./", "/../"}) {
    if (names.contains(bad)) {
      throw Error(EINVAL, quote(text) + " leaves the source, or is not a plain path below it");
    }
  }
  return "/" + *path;
}

Piece parse_piece(const Cells& cells, std::string& path) {
  path = parse_path(cells[0]);
  const Piece piece{path,
                    parse_count(cells[1]),
                    parse_count(cells[2]),
                    {parse_count(cells[3]), parse_mtime(cells[4])}};
  if (piece.end() > piece.version.size) throw Error(EINVAL, "the piece ends after its file does");
  return piece;
}

uint64_t parse_ends_value(std::string_view text) {
  uint64_t ends = 0;
  if (absl::SimpleHexAtoi(absl::string_view(text.data(), text.size()), &ends)) return ends;
  throw Error(EINVAL, quote(text) + " is not up to sixteen hex digits");
}

PieceList parse_manifest(std::string_view text, std::string_view name) {
  PieceList pieces;
  std::string path;
  for_each_line(text, name, [&](std::string_view line, size_t /*number*/) {
    const Cells cells = split_cells(line);
    if (cells.size() != 5) {
      throw Error(EINVAL,
                  "a row needs five columns with tabs between: path, offset, length, "
                  "file size and mtime");
    }
    pieces.append(parse_piece(cells, path));
  });
  return pieces;
}

PieceList parse_ends(const PieceList& pieces, std::string_view text, std::string_view name) {
  return apply_rows(pieces, text, name, [](std::string_view line, Piece& piece) {
    piece.ends = parse_ends_value(line);
  });
}

PieceList parse_continuations(const PieceList& pieces, std::string_view text,
                              std::string_view name) {
  return apply_rows(pieces, text, name, [](std::string_view line, Piece& piece) {
    const Cells cells = split_cells(line);
    if (cells.size() != 2) throw Error(EINVAL, "a row needs two columns with a tab between");
    piece.file_ends = parse_ends_value(cells[0]);
    piece.text_offset = parse_count(cells[1]);
  });
}

}  // namespace sievefs
