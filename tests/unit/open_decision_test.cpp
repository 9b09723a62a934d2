#include "sievefs/cache/open_decision.h"

#include <gtest/gtest.h>

#include <string_view>

namespace sievefs {
namespace {

using enum OpenDecision;

// A letter for each fact that holds: V in view, N pinned, F refused before, R at rest, T trusted,
// O outdated, S small, P can pass through, u others use the pages, p others pass through.
OpenFacts facts_of(std::string_view letters) {
  const auto has = [&](char letter) { return letters.contains(letter); };
  OpenFacts facts{has('V'), has('N'), has('F'), OpenFacts::Others::kNone, has('R'), has('T'),
                  has('O'), has('S'), has('P')};
  if (has('u')) facts.others = OpenFacts::Others::kUseThePages;
  if (has('p')) facts.others = OpenFacts::Others::kPassThrough;
  return facts;
}

TEST(OpenDecision, FollowsTheTable) {
  const std::initializer_list<std::tuple<const char*, OpenDecision, const char*>> table{
      {"VRS", kPush, "the first open of a small file"},
      {"VRSP", kPush, "a small file is not worth passing through"},
      {"VRST", kKeep, "the second open"},
      {"VRSTu", kKeep, "a second opener"},
      {"VRSu", kDrop, "a push could cross the other opener's reads"},
      {"VR", kDrop, "the first open of a large file"},
      {"VRT", kKeep, "the second"},
      {"VS", kDrop, "it changed just now"},
      {"VST", kDrop, "trust does not count while it may change unseen"},
      {"VRSO", kDrop, "it changed some time ago"},
      {"VRSTO", kDrop, "the kernel's size may still be off"},
      {"VRP", kPassThrough, "a large file"},
      {"VPO", kPassThrough, "even one that is changing"},
      {"VRSPp", kPassThrough, "it has shrunk under one who passes through"},
      {"VRPu", kDrop, "it has grown under one who uses the pages"},
      {"S", kRetry, "it was replaced"},
      {"Su", kRetry, "that someone has the old one open is no reason to serve it"},
      {"SF", kGone, "nobody has it"},
      {"SFu", kDrop, "an open through /proc/PID/fd"},
      {"FPp", kPassThrough, "the same, passed through"},
      {"SN", kDrop, "it was replaced after this call's lookup"},
      {"SNRT", kDrop, "nothing follows it any more, so nothing is trusted"},
      {"NP", kPassThrough, "the same, large"},
  };
  for (const auto& [letters, decision, why] : table) {
    EXPECT_EQ(decide_open(facts_of(letters)), decision) << letters << ": " << why;
  }
}

TEST(OpenDecision, KeepsItsRulesForAllFacts) {
  constexpr std::string_view kLetters = "VNFRTOSPup";
  for (unsigned chosen = 0; chosen < 1U << kLetters.size(); ++chosen) {
    std::string letters;
    for (size_t i = 0; i < kLetters.size(); ++i) {
      if ((chosen >> i & 1) != 0) letters += kLetters[i];
    }
    SCOPED_TRACE(letters);
    const OpenFacts facts = facts_of(letters);
    const OpenDecision decision = decide_open(facts);
    const bool is_refused = decision == kRetry || decision == kGone;
    EXPECT_FALSE(is_refused && facts.is_in_view);
    EXPECT_FALSE(decision == kRetry && facts.was_refused);
    EXPECT_FALSE(decision == kKeep && !facts.is_trusted);
    if (decision == kKeep || decision == kPush) {
      EXPECT_TRUE(facts.is_in_view && facts.is_at_rest && !facts.is_outdated);
    }
    if (!is_refused && facts.others != OpenFacts::Others::kNone) {
      EXPECT_EQ(decision == kPassThrough, facts.others == OpenFacts::Others::kPassThrough);
    }
  }
}

}  // namespace
}  // namespace sievefs
