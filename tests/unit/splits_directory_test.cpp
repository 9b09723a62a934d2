#include "sievefs/splits/splits_directory.h"

#include <gtest/gtest.h>

#include "sievefs/base/error.h"

namespace sievefs {
namespace {

// Manifests come from the index alone, so the source is never read.
class KeptSplits : public testing::Test {
 protected:
  // Changes the one file, and returns the entry of the one split.
  SplitsDirectory::Entry replan(SplitsDirectory& splits) {
    ++file_.stat.size;
    catalog_.index.write()->put(kRootNode, "a", file_);
    return splits.list(kList0).at(0);
  }

  static bool has(SplitsDirectory& splits, const SplitsDirectory::Entry& entry) {
    return splits.lookup(kList0, entry.name) == entry.id;
  }

  Finding file_{.stat = {.identity = {}, .atime = {}, .mtime = {}, .ctime = {}, .mode = S_IFREG},
                .accepted = true};
  Catalog catalog_{{testing::TempDir(), {}}, Catalog::Use::kOnce};
  std::shared_ptr<Planner> planner_ =
      std::make_shared<Planner>(catalog_, PlanOptions{{Packing{}}, {}});
};

TEST_F(KeptSplits, AnEarlierNameOpensWithoutANewPlan) {
  SplitsDirectory splits(planner_, {});
  const auto first = replan(splits);
  replan(splits);
  catalog_.index.write()->put(kRootNode, "b", file_);
  EXPECT_TRUE(has(splits, first));
  EXPECT_EQ(splits.open(first.id)->size(), sizeof "./a");
  EXPECT_EQ(splits.plans_made(), 2);
}

TEST_F(KeptSplits, AnExpiredNameIsGoneButItsOpenFileIsNot) {
  SplitsDirectory splits(planner_, {.limits = {.keep_for = {}}});
  const auto first = replan(splits);
  const VirtualFilePtr held = splits.open(first.id);
  EXPECT_TRUE(has(splits, replan(splits)));
  EXPECT_FALSE(splits.lookup(kList0, first.name));
  EXPECT_THROW(splits.open(first.id), Error);
  std::string bytes(4, ' ');
  held->read(0, bytes);
  EXPECT_STREQ(bytes.c_str(), "./a");
}

TEST_F(KeptSplits, TheMemoryCapDropsTheOldestFirst) {
  SplitsDirectory splits(planner_, {.limits = {.keep_bytes = 10'000}});
  std::vector<SplitsDirectory::Entry> entries(100);
  for (auto& entry : entries) entry = replan(splits);
  EXPECT_FALSE(has(splits, entries.front()));
  EXPECT_TRUE(has(splits, entries[entries.size() - 3]));
}

TEST_F(KeptSplits, ANameThatIsInUseOutlastsNewerOnes) {
  SplitsDirectory splits(planner_, {.limits = {.keep_bytes = 10'000}});
  const auto first = replan(splits);
  for (int i = 0; i < 100; ++i) {
    replan(splits);
    ASSERT_TRUE(has(splits, first));
  }
}

}  // namespace
}  // namespace sievefs
