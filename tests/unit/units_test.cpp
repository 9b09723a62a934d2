#include "sievefs/base/units.h"

#include <gtest/gtest.h>

#include "sievefs/base/error.h"
#include "sievefs/base/utf8.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

TEST(Units, Sizes) {
  EXPECT_EQ(parse_size("2500"), 2500);
  EXPECT_EQ(parse_size("1k"), 1024);
  EXPECT_EQ(parse_size("1 KiB"), 1024);
  EXPECT_EQ(parse_size("1kb"), 1000);
  EXPECT_EQ(parse_size("1.5G"), uint64_t{3} << 29);
  EXPECT_EQ(parse_size("0.1TB"), 100'000'000'000);
  EXPECT_EQ(parse_size("9223372036854775807"), INT64_MAX);
}

TEST(Units, WhatIsNoSizeIsRefused) {
  for (const char* text : {"", "K", "2,500", "2.500", "2 500", "-1", "1e3", "0x10", "1.2.3K", "1KK",
                           "8E", "99999999999999999999"}) {
    EXPECT_THROW(parse_size(text), UsageError) << text;
  }
}

TEST(Units, Times) {
  EXPECT_EQ(parse_time_limit("90s"), TimeLimit(90s));
  EXPECT_EQ(parse_time_limit("1.5d"), TimeLimit(36h));
  EXPECT_EQ(parse_time_limit("1970-01-01T01:00:02.5+01:00"), TimeLimit(Timestamp{2, 500'000'000}));
}

TEST(Units, WhatIsNoTimeIsRefused) {
  for (const char* text : {"7", "1M", "-1d", "26-01-02", "01/02/2026", "2026-02-30",
                           "2026-01-01T25:00:00", "99999999d", "infinite-future"}) {
    EXPECT_THROW(parse_time_limit(text), UsageError) << text;
  }
}

TEST(Units, Formats) {
  EXPECT_EQ(format_count(1'204'000, "file"), "1,204,000 files");
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16.0 EiB");
}

TEST(Utf8, TheFirstCharacterHasItsCodeAndLength) {
  const auto first = [](std::string_view text) {
    const Character character = first_character(text);
    return std::pair<uint32_t, int>(character.code, character.length);
  };
  EXPECT_EQ(first("ab"), std::pair(0x61U, 1));
  EXPECT_EQ(first(std::string_view("\0b", 2)), std::pair(0U, 1));
  EXPECT_EQ(first("é\xff"), std::pair(0xe9U, 2));
  EXPECT_EQ(first("\xef\xbf\xbf"), std::pair(0xffffU, 3));
  EXPECT_EQ(first("\xf4\x8f\xbf\xbf"), std::pair(0x10ffffU, 4));
  EXPECT_EQ(first(""), std::pair(0U, 0));
}

TEST(Utf8, OverlongFormsSurrogatesAndCutCharactersAreInvalid) {
  for (const char* text : {"\x80", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                           "\xc3(", "a\xe2\x82", "\xff"}) {
    EXPECT_FALSE(is_utf8(text)) << testing::PrintToString(text);
  }
  EXPECT_FALSE(is_utf8(std::string_view("é", 1)));
}

}  // namespace
}  // namespace sievefs
