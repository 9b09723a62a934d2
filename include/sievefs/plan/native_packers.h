#pragma once

#include "sievefs/plan/cuts.h"
#include "sievefs/plan/units.h"

namespace sievefs {

void pack_under_caps(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out);
void pack_stably(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out);
void pack_evenly(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out);

// Under caps, a file that fits in a split of its own is never cut.
inline bool needs_cutting(Units& units, const Unit& unit, const Packing& packing, Cuts& cuts) {
  return packing.cut_lines && unit.files == 1 && !Load::of(unit.bytes, 1, packing).fits(packing) &&
         cuts.can_cut(units.file(unit));
}

}  // namespace sievefs
