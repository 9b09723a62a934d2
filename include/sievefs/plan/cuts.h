#pragma once

#include <cstdint>

#include "sievefs/plan/piece_list.h"

namespace sievefs {

// Tells the packers what cannot part: the bytes between two starts of records, and all of a file
// that cannot be cut. Each `file` is all that is planned of one, and both its ends count as starts.
class Cuts {
 public:
  virtual ~Cuts() = default;

  // Each call may cost a look at the file.
  virtual bool can_cut(const Piece& file) = 0;

  // The last start in (floor, position], or `floor` if there is none.
  virtual uint64_t last_in(const Piece& file, uint64_t floor, uint64_t position) = 0;

  virtual uint64_t first_after(const Piece& file, uint64_t position) = 0;

  // The piece between two starts.
  virtual Piece part(const Piece& file, uint64_t offset, uint64_t length) = 0;
};

}  // namespace sievefs
