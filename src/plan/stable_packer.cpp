#include <xxhash.h>

#include <vector>

#include "sievefs/plan/native_packers.h"

namespace sievefs {
namespace {

// Decides which gaps in a row of items are boundaries. Each gap has a rank that depends on the item
// after it alone. From the lowest rank up, a gap closes if the runs on its two sides fit the caps
// together. A gap needs only the lower ones beside it to have had their turn, so one pass will do.
class Boundaries {
 public:
  explicit Boundaries(const Packing& packing) : packing_(packing) {}

  void add(uint64_t rank, const Load& load) {
    if (!starts_split_.empty()) {
      decide_up_to(rank);
      waiting_.push_back({rank, starts_split_.size(), latest_});
    }
    starts_split_.push_back(true);
    latest_ = {load, load, true};
  }

  // For each item, whether a split starts with it.
  std::vector<bool> take() {
    decide_up_to(UINT64_MAX);
    return std::move(starts_split_);
  }

 private:
  // Items between which every gap is decided.
  struct Stretch {
    Load first_run;
    Load last_run;
    bool is_one_run = true;
  };

  struct Gap {
    uint64_t rank = 0;
    size_t next_item = 0;
    Stretch before;
  };

  void decide_up_to(uint64_t rank) {
    for (; !waiting_.empty() && waiting_.back().rank <= rank; waiting_.pop_back()) {
      const Stretch& before = waiting_.back().before;
      const Load joined = before.last_run + latest_.first_run;
      const bool closes = joined.fits(packing_);
      starts_split_[waiting_.back().next_item] = !closes;
      latest_ = {closes && before.is_one_run ? joined : before.first_run,
                 closes && latest_.is_one_run ? joined : latest_.last_run,
                 closes && before.is_one_run && latest_.is_one_run};
    }
  }

  const Packing& packing_;
  std::vector<Gap> waiting_;  // In falling order of rank.
  Stretch latest_;
  std::vector<bool> starts_split_;
};

struct Part {
  size_t unit = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
};

// It is hashed again because a shuffle has put the keys in order. Splits are meant to keep their
// names, so the formula must never change.
uint64_t rank_of(const Unit& unit, uint64_t offset) {
  return XXH3_64bits_withSeed(&unit.key, sizeof unit.key, offset);
}

// The cuts depend on nothing but the file.
uint64_t end_of_part(const Piece& file, uint64_t offset, const Packing& packing, Cuts& cuts) {
  const uint64_t room = packing.split_size - packing.file_cost;
  if (file.end() - offset <= room) return file.end();
  const uint64_t end = cuts.last_in(file, offset, offset + room);
  return end > offset ? end : cuts.first_after(file, offset);
}

}  // namespace

void pack_stably(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out) {
  Boundaries boundaries(packing);
  std::vector<Part> parts;
  for (size_t i = 0; i < units.size(); ++i) {
    const Unit unit = units[i];
    if (!needs_cutting(units, unit, packing, cuts)) {
      boundaries.add(rank_of(unit, 0), Load::of(unit.bytes, unit.files, packing));
      continue;
    }
    const Piece& file = units.file(unit);
    for (uint64_t offset = file.offset; offset < file.end(); offset += parts.back().length) {
      parts.push_back({i, offset, end_of_part(file, offset, packing, cuts) - offset});
      boundaries.add(rank_of(unit, offset), Load::of(parts.back().length, 1, packing));
    }
  }

  size_t unit = 0;
  auto part = parts.begin();
  for (const bool starts_split : boundaries.take()) {
    if (starts_split) out.finish();
    if (part == parts.end() || part->unit != unit) {
      units.add_to(out, units[unit++]);
      continue;
    }
    out.add(cuts.part(units.file(units[unit]), part->offset, part->length));
    if (++part == parts.end() || part->unit != unit) ++unit;
  }
  out.finish();
}

}  // namespace sievefs
