#include "sievefs/cache/listing_cache.h"

#include <gtest/gtest.h>

namespace sievefs {
namespace {

using enum ListingCache::Use;

class ListingCacheTest : public testing::Test {
 protected:
  ListingCache::Use list() {
    const ListingCache::Use use = cache_.open(kRootNode);
    cache_.close(kRootNode, use);
    return use;
  }

  ListingCache cache_;
};

TEST_F(ListingCacheTest, AChangeCostsOneRefill) {
  EXPECT_EQ(list(), kKeep);
  cache_.listing_changed(kRootNode);
  EXPECT_EQ(list(), kRefill);
  EXPECT_EQ(list(), kKeep);
}

TEST_F(ListingCacheTest, TheCopyIsAvoidedWhileAnEarlierOpenerCanAddToIt) {
  const ListingCache::Use earlier = cache_.open(kRootNode);
  cache_.listing_changed(kRootNode);
  EXPECT_EQ(list(), kBypass);
  cache_.close(kRootNode, earlier);
  EXPECT_EQ(list(), kRefill);
}

TEST_F(ListingCacheTest, AChangeDuringARefillNeedsAnother) {
  list();
  cache_.listing_changed(kRootNode);
  const ListingCache::Use refill = cache_.open(kRootNode);
  cache_.listing_changed(kRootNode);
  cache_.close(kRootNode, refill);
  EXPECT_EQ(list(), kRefill);
}

}  // namespace
}  // namespace sievefs
