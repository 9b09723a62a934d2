#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "regular_lines.h"
#include "sievefs/plan/plan.h"

namespace sievefs {
namespace {

class Packers : public testing::TestWithParam<bool> {
 protected:
  static constexpr int kTrials = 1000;

  uint64_t below(uint64_t limit) { return random_() % limit; }

  // Packs random files, and checks what every packing promises.
  Plan pack_random_files(Packing packing) {
    packing.cut_lines = GetParam();
    line_ = 1 + below(60);
    Pool pool{"part", {}};
    std::map<std::string, uint64_t> sizes;
    for (uint64_t i = 0, count = below(30); i < count; ++i) {
      const std::string path = fmt::format("/{:02}{}", i, below(5) == 0 ? ".gz" : "");
      sizes[path] = below(1 << below(12));
      pool.files.append({path, 0, sizes[path], {sizes[path]}});
    }
    RegularLines lines(line_);
    pool.cuts = &lines;
    Plan plan = pack({pool}, {{packing}, {}}, {});

    std::multimap<std::pair<std::string, uint64_t>, uint64_t> lengths;
    for (const auto& split : plan.splits) {
      EXPECT_FALSE(split->pieces.empty());
      std::pair<std::string, uint64_t> previous;
      split->pieces.for_each([&](const Piece& piece) {
        const std::pair<std::string, uint64_t> start(piece.path, piece.offset);
        EXPECT_LT(std::exchange(previous, start), start);
        EXPECT_EQ(piece.offset % line_, 0);
        EXPECT_TRUE(piece.length == piece.version.size || (may_cut(piece) && piece.length > 0));
        lengths.emplace(start, piece.length);
      });
    }
    std::map<std::string, uint64_t> covered;
    for (const auto& [start, length] : lengths) {
      EXPECT_EQ(start.second, covered[start.first]);
      covered[start.first] += length;
    }
    EXPECT_EQ(covered, sizes);
    return plan;
  }

  static bool may_cut(const Piece& piece) { return GetParam() && !piece.path.ends_with(".gz"); }

  std::mt19937_64 random_{1};
  uint64_t line_ = 1;
};

TEST_P(Packers, OnlyALonePieceThatCannotBeCutExceedsTheCaps) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Packing packing{
        .split_size = 20 + below(900), .split_files = below(6), .file_cost = below(20)};
    for (const auto& split : pack_random_files(packing).splits) {
      EXPECT_TRUE(packing.split_files == 0 || split->files <= packing.split_files);
      if (split->bytes + split->pieces.size() * packing.file_cost <= packing.split_size) continue;
      ASSERT_EQ(split->pieces.size(), 1);
      split->pieces.for_each(
          [&](const Piece& lone) { EXPECT_TRUE(!may_cut(lone) || lone.length <= line_); });
    }
  }
}

TEST_P(Packers, EvenSplitsAreAsManyAsAskedAndWithinOnePieceOfTheMean) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Packing packing{.splits = 1 + below(12)};
    const Plan plan = pack_random_files(packing);
    uint64_t longest_atom = line_;
    uint64_t atoms = 0;
    for (const auto& split : plan.splits) {
      split->pieces.for_each([&](const Piece& piece) {
        if (!may_cut(piece)) longest_atom = std::max(longest_atom, piece.length);
        atoms += may_cut(piece) ? std::max<uint64_t>(1, (piece.length + line_ - 1) / line_) : 1;
      });
    }
    EXPECT_EQ(plan.splits.size(), std::min(packing.splits, atoms));
    EXPECT_EQ(plan.notices.size(), atoms < packing.splits ? 1 : 0);
    for (const auto& split : plan.splits) {
      EXPECT_LE(split->bytes, plan.bytes / packing.splits + longest_atom + line_);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(WholeOrCut, Packers, testing::Bool());

TEST(PieceList, IsReadInAnyOrder) {
  constexpr uint64_t kCount = 200;
  const auto path_of = [](uint64_t i) { return fmt::format("/{}/{}", i / 7, i * i); };
  PieceList list;
  for (uint64_t i = 0; i < kCount; ++i) {
    list.append({path_of(i), i, i << 40, {i << 50, {static_cast<int64_t>(i % 3) - 1, 7}}});
  }
  PieceList::Reader reader(list);
  for (uint64_t step = 0; step < kCount; ++step) {
    const uint64_t i = step * 77 % kCount;
    const Piece& piece = reader.at(i);
    EXPECT_EQ(piece.path, path_of(i));
    EXPECT_EQ(
        std::tuple(piece.offset, piece.length, piece.version.size, piece.version.mtime.seconds),
        std::tuple(i, i << 40, i << 50, static_cast<int64_t>(i % 3) - 1));
  }
}

}  // namespace
}  // namespace sievefs
