#include "sievefs/plan/native_packers.h"

namespace sievefs {
namespace {

class CappedPacker {
 public:
  CappedPacker(const Packing& packing, Cuts& cuts, SplitBuilder& out)
      : packing_(packing), cuts_(cuts), out_(out) {}

  void place(Units& units, const Unit& unit) {
    if (needs_cutting(units, unit, packing_, cuts_)) return place_in_parts(units.file(unit));
    if (!with(unit.bytes, unit.files).fits(packing_)) finish();
    units.add_to(out_, unit);
    load_ = with(unit.bytes, unit.files);
  }

  void finish() {
    out_.finish();
    load_ = {};
  }

 private:
  Load with(uint64_t bytes, uint64_t files = 1) const {
    return load_ + Load::of(bytes, files, packing_);
  }

  void place_in_parts(const Piece& file) {
    for (uint64_t offset = file.offset; offset < file.end();) {
      uint64_t end = offset;
      if (with(file.end() - offset).fits(packing_)) {
        end = file.end();
      } else if (with(1).fits(packing_)) {
        const auto room = static_cast<uint64_t>(packing_.split_size - with(0).weight);
        end = cuts_.last_in(file, offset, offset + room);
      }
      if (end == offset && !out_.has_pieces()) end = cuts_.first_after(file, offset);
      if (end > offset) {
        out_.add(cuts_.part(file, offset, end - offset));
        load_ = with(end - offset);
      }
      if (end < file.end()) finish();
      offset = end;
    }
  }

  const Packing& packing_;
  Cuts& cuts_;
  SplitBuilder& out_;
  Load load_;
};

}  // namespace

void pack_under_caps(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out) {
  CappedPacker packer(packing, cuts, out);
  for (size_t i = 0; i < units.size(); ++i) packer.place(units, units[i]);
  packer.finish();
}

}  // namespace sievefs
