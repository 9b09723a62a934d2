#pragma once

#include <cstdint>
#include <span>

#include "sievefs/plan/piece_list.h"

namespace sievefs {

// The format is GNU tar's. It holds any name as bytes, where a pax header makes readers convert it
// and warn of what they cannot.

inline constexpr uint64_t kTarBlock = 512;

constexpr uint64_t round_up(uint64_t size, uint64_t step) {
  return (size + step - 1) / step * step;
}

// Of all that comes before a file's bytes.
size_t tar_header_size(const Piece& file);

// `header` has that size.
void write_tar_header(const Piece& file, std::span<char> header);

// Of the zeros that end an archive whose members take so many bytes.
uint64_t tar_ending_size(uint64_t members);

}  // namespace sievefs
