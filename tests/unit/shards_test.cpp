#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "regular_lines.h"
#include "sievefs/plan/plan.h"

namespace sievefs {
namespace {

constexpr uint64_t kLine = 10;

// For each path, the bytes to be planned: under --since they need not start at 0.
using Files = std::map<std::string, std::pair<uint64_t, uint64_t>>;

Plan pack_files(const Files& files, const Packing& packing) {
  RegularLines lines(kLine);
  Pool pool{"part", {}, &lines};
  for (const auto& [path, range] : files) {
    pool.files.append({path, range.first, range.second - range.first, {range.second}});
  }
  return pack({pool}, {{packing}, {}}, {});
}

enum class Sizing { kCaps, kStable, kCount };
using Combination = std::tuple<Sizing, bool, bool, bool, bool>;

class Shards : public testing::TestWithParam<Combination> {
 protected:
  uint64_t below(uint64_t limit) { return random_() % limit; }

  Files random_files() {
    Files files;
    for (uint64_t count = below(60); count > 0; --count) {
      // "/1.d/" lies between "/1.a" and "/1.gz".
      const std::string path = fmt::format("{}/{}.{}", std::array{"", "/1.d", "/e"}[below(3)],
                                           below(12), std::array{"a", "b.c", "gz"}[below(3)]);
      const uint64_t offset = below(4) == 0 ? kLine * below(9) : 0;
      files[path] = {offset, offset + below(1 << below(12))};
    }
    return files;
  }

  Packing random_packing() {
    const auto [sizing, groups, partitions, shuffles, cuts] = GetParam();
    return {.split_size = 20 + below(900),
            .split_files = sizing == Sizing::kCount ? 0 : below(6),
            .splits = sizing == Sizing::kCount ? 1 + below(8) : 0,
            .file_cost = below(20),
            .cut_lines = cuts,
            .group = {groups ? "stem" : "none", false},
            .partition = {partitions ? "dir" : "none", false},
            .shuffle = shuffles ? std::optional(below(100)) : std::nullopt,
            .stable = sizing == Sizing::kStable};
  }

  static std::string group_of(std::string_view path) {
    const size_t end = std::get<1>(GetParam()) ? path.find('.', path.rfind('/')) : path.size();
    return std::string(path.substr(0, end));
  }

  static void check_split(const Split& split, const Packing& packing, const Files& files,
                          const std::map<std::string, std::vector<std::string>>& groups) {
    std::vector<std::string> paths;
    split.pieces.for_each([&](const Piece& piece) {
      paths.emplace_back(piece.path);
      const std::string directory(piece.path.substr(0, std::max<size_t>(piece.path.rfind('/'), 1)));
      EXPECT_EQ(split.partition, std::get<2>(GetParam()) ? std::optional(directory) : std::nullopt);
      const bool may_be_cut = packing.cut_lines && groups.at(group_of(piece.path)).size() == 1 &&
                              !piece.path.ends_with(".gz");
      EXPECT_TRUE(may_be_cut || std::pair(piece.offset, piece.end()) == files.at(paths.back()));
      const bool is_too_large = piece.length + packing.file_cost > packing.split_size;
      EXPECT_FALSE(packing.splits == 0 && may_be_cut && is_too_large && piece.length > kLine);
    });
    size_t units = 0;
    for (auto at = paths.begin(); at != paths.end(); ++units) {
      const std::vector<std::string>& group = groups.at(group_of(*at));
      ASSERT_EQ(std::mismatch(group.begin(), group.end(), at, paths.end()).first, group.end());
      at += std::ssize(group);
    }
    if (packing.splits != 0 || units == 1) return;
    EXPECT_EQ(split.groups, units);
    EXPECT_LE(split.bytes + paths.size() * packing.file_cost, packing.split_size);
    EXPECT_TRUE(packing.split_files == 0 || paths.size() <= packing.split_files);
  }

  std::mt19937_64 random_{1};
};

TEST_P(Shards, HoldEachByteOnceAndPartNoGroupMixNoPartitionAndKeepTheCaps) {
  for (int trial = 0; trial < 100; ++trial) {
    const Files files = random_files();
    const Packing packing = random_packing();
    const Plan plan = pack_files(files, packing);
    std::map<std::string, std::vector<std::string>> groups;
    for (const auto& [path, range] : files) groups[group_of(path)].push_back(path);
    EXPECT_EQ(plan.groups, groups.size());

    std::multimap<std::pair<std::string, uint64_t>, uint64_t> ends;
    std::map<std::optional<std::string>, uint64_t> splits_in_partition;
    for (const auto& split : plan.splits) {
      check_split(*split, packing, files, groups);
      EXPECT_TRUE(packing.splits == 0 || ++splits_in_partition[split->partition] <= packing.splits);
      split->pieces.for_each([&](const Piece& piece) {
        ends.emplace(std::pair(std::string(piece.path), piece.offset), piece.end());
      });
    }
    Files covered;
    for (const auto& [start, end] : ends) {
      auto& range = covered.try_emplace(start.first, start.second, start.second).first->second;
      EXPECT_EQ(std::exchange(range.second, end), start.second);
    }
    EXPECT_EQ(covered, files);
  }
}

INSTANTIATE_TEST_SUITE_P(
    AllCombinations, Shards,
    testing::Combine(testing::Values(Sizing::kCaps, Sizing::kStable, Sizing::kCount),
                     testing::Bool(), testing::Bool(), testing::Bool(), testing::Bool()));

// With a shuffle or not, and with groups or not.
class StableShards : public testing::TestWithParam<std::tuple<bool, bool>> {};

size_t count_new_names(const Plan& before, const Plan& after) {
  std::set<std::string> names;
  for (const auto& split : after.splits) names.insert(split->name);
  for (const auto& split : before.splits) names.erase(split->name);
  return names.size();
}

TEST_P(StableShards, ChangeAboutOneSplitForAFileAndAreWellFilled) {
  constexpr int kChanges = 60;
  const auto [shuffles, groups] = GetParam();
  const Packing packing{.split_size = 100'000,
                        .group = {groups ? "stem" : "none", false},
                        .shuffle = shuffles ? std::optional(1) : std::nullopt,
                        .stable = true};
  std::mt19937_64 random(2);
  const auto random_size = [&] { return random() % (1 << (8 + random() % 6)); };
  const auto random_path = [&] { return fmt::format("/{}.{}", random() % 1500, random() % 1000); };
  Files files;
  while (files.size() < 4000) files[random_path()] = {0, random_size()};
  Plan before = pack_files(files, packing);
  const double fill = static_cast<double>(before.bytes) /
                      static_cast<double>(before.splits.size() * packing.split_size);
  EXPECT_GE(fill, 0.65);
  RecordProperty("fill", fmt::format("{:.2f}", fill));

  for (const std::string change : {"add", "grow", "remove"}) {
    size_t changed = 0;
    for (int i = 0; i < kChanges; ++i) {
      const auto known = files.lower_bound(std::min(random_path(), files.rbegin()->first));
      if (change == "add") files[random_path() + "x"] = {0, random_size()};
      if (change == "grow") known->second.second += 1 + random_size();
      if (change == "remove") files.erase(known);
      Plan after = pack_files(files, packing);
      changed += std::max(count_new_names(before, after), count_new_names(after, before));
      before = std::move(after);
    }
    EXPECT_LE(changed, 1.5 * kChanges) << change;
    RecordProperty(change, fmt::format("{:.2f}", static_cast<double>(changed) / kChanges));
  }
}

INSTANTIATE_TEST_SUITE_P(AnyOrder, StableShards,
                         testing::Combine(testing::Bool(), testing::Bool()));

TEST(StableNames, DifferEvenWhereTheirHashesAgree) {
  const Plan plan =
      pack_files({{"/1481465", {0, 0}}, {"/29424642", {0, 0}}}, {.split_files = 1, .stable = true});
  ASSERT_EQ(split_hash(plan.splits[0]->pieces, {}), split_hash(plan.splits[1]->pieces, {}));
  EXPECT_NE(plan.splits[0]->name, plan.splits[1]->name);
}

}  // namespace
}  // namespace sievefs
