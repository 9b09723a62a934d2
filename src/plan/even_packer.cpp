#include <absl/container/btree_set.h>
#include <absl/numeric/int128.h>

#include <algorithm>
#include <queue>
#include <tuple>
#include <vector>

#include "sievefs/codecs/suffix.h"
#include "sievefs/plan/native_packers.h"

namespace sievefs {
namespace {

using Weight = absl::uint128;

struct Part {
  uint64_t length = 0;  // For a group, with the cost of each file but one.
  uint64_t offset = 0;
  uint32_t unit = 0;
  uint32_t bin = 0;

  bool comes_before(const Part& other) const {
    return std::tie(unit, offset) < std::tie(other.unit, other.offset);
  }
  // The greatest is the longest, and among equals the first.
  bool operator<(const Part& other) const {
    return length != other.length ? length < other.length : other.comes_before(*this);
  }
};

// Gives the longest part to the lightest bin. A part that may be cut fills that bin to the level
// that all would reach, and its remainder waits its turn.
class EvenPacker {
 public:
  EvenPacker(Units& units, const Packing& packing, Cuts& cuts)
      : units_(units), packing_(packing), cuts_(cuts) {
    for (size_t i = 0; i < units.size(); ++i) {
      open_weight_ += length_of(units[i]) + Weight(packing.file_cost);
    }
    std::vector<Part> whole;
    for (uint32_t i = 0; i < units.size(); ++i) {
      const Unit unit = units[i];
      const Piece* file = packing.cut_lines && unit.files == 1 ? &units.file(unit) : nullptr;
      const Part part{length_of(unit), file != nullptr ? file->offset : 0, i};
      file != nullptr&& seems_cuttable(*file) ? cuttable_.push(part) : whole.push_back(part);
    }
    unused_bins_ = packing.splits;
    std::sort(whole.rbegin(), whole.rend());
    for (Part& part : whole) place(part, true);
    placed_ = std::move(whole);
    while (!cuttable_.empty()) place_cuttable();
  }

  void emit(SplitBuilder& out) {
    std::ranges::sort(placed_, &Part::comes_before);
    // Splits follow one another in the order of their first pieces.
    std::vector<uint32_t> rank(used_bins_, 0);
    uint32_t ranked = 0;
    for (Part& part : placed_) {
      if (rank[part.bin] == 0) rank[part.bin] = ++ranked;
      part.bin = rank[part.bin];
    }
    std::ranges::stable_sort(placed_, {}, &Part::bin);
    for (size_t i = 0; i < placed_.size(); ++i) {
      const Part& part = placed_[i];
      if (i > 0 && part.bin != placed_[i - 1].bin) out.finish();
      const Unit unit = units_[part.unit];
      unit.files > 1 || part.length == unit.bytes
          ? units_.add_to(out, unit)
          : out.add(cuts_.part(units_.file(unit), part.offset, part.length));
    }
    out.finish();
  }

 private:
  struct Bin {
    Weight weight = 0;
    uint32_t parts = 0;  // Breaks ties, so that empty files spread too.
    uint32_t number = 0;

    bool operator<(const Bin& other) const {
      return std::tie(weight, parts, number) < std::tie(other.weight, other.parts, other.number);
    }
  };

  uint64_t length_of(const Unit& unit) const {
    const Weight length = Load::of(unit.bytes, unit.files - 1, packing_).weight;
    return static_cast<uint64_t>(std::min<Weight>(length, INT64_MAX));
  }

  // Opening every file would take longer than all the rest. For a small one a guess will do: if it
  // is wrong the file still stays whole, and the splits are hardly less even.
  bool seems_cuttable(const Piece& file) {
    constexpr unsigned kSmallShare = 256;
    const bool is_small = file.length < open_weight_ / packing_.splits / kSmallShare;
    return is_small ? codec_named_by(file.path).empty() : cuts_.can_cut(file);
  }

  uint64_t open_bins() const { return unused_bins_ + bins_.size(); }
  Weight level() const { return (open_weight_ + open_bins() - 1) / open_bins(); }

  void place(Part& part, bool stays_open) {
    Bin bin{0, 0, used_bins_};
    if (unused_bins_ > 0) {
      --unused_bins_;
      ++used_bins_;
    } else {
      bin = bins_.extract(bins_.begin()).value();
    }
    part.bin = bin.number;
    bin.weight += part.length + packing_.file_cost;
    ++bin.parts;
    if (stays_open) {
      bins_.insert(bin);
    } else {
      open_weight_ -= bin.weight;
    }
  }

  void place_cuttable() {
    while (!bins_.empty() && open_bins() > 1 && bins_.rbegin()->weight > level()) {
      open_weight_ -= bins_.extract(std::prev(bins_.end())).value().weight;
    }
    Part part = cuttable_.top();
    cuttable_.pop();
    const uint64_t end = part.offset + part.length;
    const uint64_t cut = choose_cut(part);
    if (cut < end) {
      cuttable_.push({end - cut, cut, part.unit});
      open_weight_ += packing_.file_cost;
      part.length = cut - part.offset;
    }
    place(part, cut == end);
    placed_.push_back(part);
  }

  // The record start nearest to where the lightest bin would be full.
  uint64_t choose_cut(const Part& part) {
    const uint64_t end = part.offset + part.length;
    const Weight taken = (unused_bins_ > 0 ? 0 : bins_.begin()->weight) + packing_.file_cost;
    if (open_bins() == 1 || part.length == 0 || taken + part.length <= level()) return end;

    // Each bin still to fill will hold about one more piece, and bear its cost.
    const Weight full = level() + Weight(packing_.file_cost) * (open_bins() - 1) / open_bins();
    const Weight room = std::min<Weight>(full > taken ? full - taken : 0, part.length);
    const uint64_t ideal = part.offset + static_cast<uint64_t>(room);
    if (ideal == end) return end;
    const Piece& file = units_.file(units_[part.unit]);
    const uint64_t before = cuts_.last_in(file, part.offset, ideal);
    const uint64_t after = cuts_.first_after(file, ideal);
    return before > part.offset && ideal - before <= after - ideal ? before : after;
  }

  Units& units_;
  const Packing& packing_;
  Cuts& cuts_;
  std::priority_queue<Part> cuttable_;
  std::vector<Part> placed_;
  absl::btree_set<Bin> bins_;  // Those in use and still open.
  uint64_t unused_bins_ = 0;
  uint32_t used_bins_ = 0;
  Weight open_weight_ = 0;  // In the open bins, and yet to be placed.
};

}  // namespace

void pack_evenly(Units& units, const Packing& packing, Cuts& cuts, SplitBuilder& out) {
  EvenPacker(units, packing, cuts).emit(out);
}

}  // namespace sievefs
