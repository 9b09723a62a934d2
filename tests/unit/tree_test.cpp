#include "sievefs/index/tree.h"

#include <gmock/gmock.h>

#include <random>

#include "sievefs/index/index.h"

namespace sievefs {
namespace {

class TreeTest : public testing::Test {
 protected:
  static Finding file(uint64_t inode, uint64_t size = 1, bool accepted = true) {
    Finding found;
    found.stat.identity.inode = inode;
    found.stat.mode = S_IFREG;
    found.stat.size = size;
    found.accepted = accepted;
    return found;
  }

  NodeId add_directory(NodeId parent, std::string_view name) {
    Finding found = file(0, 0, false);
    found.stat.mode = S_IFDIR;
    return tree_.put(parent, name, found);
  }

  Index index_{{.index_inodes = true}};
  Tree& tree_ = *index_.write();  // One thread needs no lock.
};

TEST_F(TreeTest, ADirectoryIsVisibleWhileAFileBelowItIs) {
  const NodeId outer = add_directory(kRootNode, "outer");
  const NodeId inner = add_directory(outer, "inner");
  tree_.put(inner, "a", file(1, 1, false));
  EXPECT_FALSE(tree_.is_visible(outer));
  const NodeId id = tree_.put(inner, "a", file(1, 5));
  EXPECT_EQ(tree_.visible_subdirectories(kRootNode), 1);
  EXPECT_EQ(tree_.totals().bytes, 5);
  tree_.remove(id);
  EXPECT_FALSE(tree_.is_visible(outer));
  EXPECT_EQ(tree_.totals().files, 0);
}

TEST_F(TreeTest, AWriteKeepsTheIdAndAReplacementOnlyThePlace) {
  const NodeId first = tree_.put(kRootNode, "a", file(1));
  EXPECT_EQ(tree_.put(kRootNode, "a", file(1, 2)), first);
  const NodeId second = tree_.put(kRootNode, "a", file(2));
  EXPECT_FALSE(tree_.contains(first));
  EXPECT_EQ(slot_of(second), slot_of(first));
  tree_.remove(second);
  EXPECT_THAT(tree_.put(kRootNode, "a", file(1)), testing::Not(testing::AnyOf(first, second)));
}

TEST_F(TreeTest, ARemovedSubtreeIsGoneAtOnceAndFreedInSteps) {
  const NodeId outer = add_directory(kRootNode, "outer");
  const NodeId inner = add_directory(outer, "inner");
  NodeId last = kNoNode;
  for (int i = 0; i < 100; ++i) last = tree_.put(inner, std::to_string(i), file(i));
  tree_.remove(outer);
  EXPECT_FALSE(tree_.contains(last));
  EXPECT_THAT(tree_.links_to({0, 99, 0}), testing::IsEmpty());
  EXPECT_TRUE(tree_.contains(add_directory(kRootNode, "outer")));
  EXPECT_TRUE(tree_.reap(50));
  EXPECT_FALSE(tree_.reap(60));
  EXPECT_EQ(tree_.totals().files, 0);
}

TEST_F(TreeTest, WithoutStableInodesTheVersionSaysWhichFileItIs) {
  const auto unnumbered = [](uint64_t inode, uint64_t size) {
    Finding found = file(inode, size);
    found.has_stable_inode = false;
    return found;
  };
  const NodeId first = tree_.put(kRootNode, "a", unnumbered(1, 5));
  EXPECT_EQ(tree_.put(kRootNode, "a", unnumbered(2, 5)), first);
  EXPECT_NE(tree_.put(kRootNode, "a", unnumbered(2, 6)), first);
}

TEST_F(TreeTest, HardLinksAreFound) {
  const NodeId one = tree_.put(kRootNode, "a", file(1));
  tree_.put(kRootNode, "b", file(2));
  const NodeId other = tree_.put(add_directory(kRootNode, "d"), "c", file(1));
  EXPECT_THAT(tree_.links_to({0, 1, 0}), testing::UnorderedElementsAre(one, other));
}

TEST_F(TreeTest, FilesComeInByteOrderOfTheWholePath) {
  tree_.put(add_directory(kRootNode, "a"), "x", file(1));
  for (const char* name : {"a0", "a.b", "\xff", "B"}) tree_.put(kRootNode, name, file(2));
  std::vector<std::string> paths;
  for_each_file(index_, [&](const IndexedFile& found) { paths.emplace_back(found.path); });
  EXPECT_THAT(paths, testing::ElementsAre("/B", "/a.b", "/a/x", "/a0", "/\xff"));
}

TEST(StatPacker, LosesNothing) {
  std::mt19937_64 random(1);
  const auto number = [&] { return random() >> random() % 64; };
  const auto small = [&] { return static_cast<uint32_t>(number()); };
  const auto time = [&] {
    return Timestamp{static_cast<int64_t>(number()), small() % 1'000'000'000};
  };
  StatPacker packer;
  for (int i = 0; i < 10'000; ++i) {
    const FileStat stat{{number(), number(), small()},
                        number(),
                        number(),
                        time(),
                        time(),
                        time(),
                        small(),
                        small(),
                        small(),
                        small(),
                        small()};
    ASSERT_EQ(packer.unpack(packer.pack(stat)), stat) << i;
  }
}

}  // namespace
}  // namespace sievefs
