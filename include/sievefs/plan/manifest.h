#pragma once

#include <absl/container/inlined_vector.h>

#include <string>
#include <string_view>

#include "sievefs/plan/piece_list.h"

namespace sievefs {

void append_manifest_row(std::string& out, const Piece& piece);

// Nothing for a later piece of a cut file.
void append_list0_row(std::string& out, const Piece& piece);

void append_ends_row(std::string& out, const Piece& piece);

// A row of `append/NAME`: Piece::file_ends and Piece::text_offset.
void append_continuation_row(std::string& out, const Piece& piece);

using Cells = absl::InlinedVector<std::string_view, 7>;
Cells split_cells(std::string_view row);

// Turns an escaped path, with or without its "./", into "/" plus the path below SOURCE.
// Throws Error if it is malformed or could lead out of the source.
std::string parse_path(std::string_view text);

// From the first five cells. Its path lies in `path`. Both throw Error.
Piece parse_piece(const Cells& cells, std::string& path);
uint64_t parse_ends_value(std::string_view text);

// Throws Error, with `name` and the line.
PieceList parse_manifest(std::string_view text, std::string_view name);

// The same pieces, with the values of these rows for Piece::ends. Throws Error, with `name`.
PieceList parse_ends(const PieceList& pieces, std::string_view text, std::string_view name);

// The same for the rows that append_continuation_row() writes.
PieceList parse_continuations(const PieceList& pieces, std::string_view text,
                              std::string_view name);

}  // namespace sievefs
