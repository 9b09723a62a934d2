#pragma once

#include <algorithm>

#include "sievefs/plan/cuts.h"

namespace sievefs {

// Every line of every file has the same length.
class RegularLines : public Cuts {
 public:
  explicit RegularLines(uint64_t length) : length_(length) {}

  bool can_cut(const Piece& file) override { return !file.path.ends_with(".gz"); }
  Piece part(const Piece& file, uint64_t offset, uint64_t length) override {
    return file.part(offset, length);
  }
  uint64_t last_in(const Piece& file, uint64_t floor, uint64_t position) override {
    return position >= file.end() ? file.end() : std::max(floor, position - position % length_);
  }
  uint64_t first_after(const Piece& file, uint64_t position) override {
    return std::min(file.end(), position - position % length_ + length_);
  }

 private:
  const uint64_t length_;
};

}  // namespace sievefs
