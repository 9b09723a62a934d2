#include "sievefs/config/option_table.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "sievefs/base/files.h"
#include "sievefs/config/command_table.h"

namespace sievefs {
namespace {

// The first line of each tagged paragraph in a section of the manual, as plain text.
std::multiset<std::string> tags_in(const std::string& section) {
  std::string text = read_file(SIEVEFS_REPOSITORY "/man/sievefs.1", 1 << 20);
  text = text.substr(text.find(".SH " + section + "\n"));
  text = absl::StrReplaceAll(text.substr(0, text.find("\n.SH ")),
                             {{"\\-", "-"}, {"\\fB", ""}, {"\\fI", ""}, {"\\fR", ""}});
  std::multiset<std::string> tags;
  re2::StringPiece rest(text);
  for (std::string tag; RE2::FindAndConsume(&rest, "\n\\.TP\n(.*)", &tag);) tags.insert(tag);
  return tags;
}

TEST(Manual, HasEachOptionOfTheTableAndNoOther) {
  std::multiset<std::string> options;
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      options.insert(fmt::format("{}--{}{}{}",
                                 option.letter == 0 ? "" : fmt::format("-{}, ", option.letter),
                                 option.name, option.is_switch() ? "" : " ", option.value));
    }
  }
  EXPECT_EQ(tags_in("OPTIONS"), options);
}

TEST(Manual, HasEachCommandAndNoOther) {
  std::multiset<std::string> commands;
  for (const CommandSpec& spec : command_table()) {
    commands.insert(fmt::format("{} {}", spec.name, spec.operands));
  }
  EXPECT_EQ(tags_in("COMMANDS"), commands);
}

TEST(CommandTable, OperandsAreTakenAsTheHelpSays) {
  for (const CommandSpec& spec : command_table()) {
    SCOPED_TRACE(spec.name);
    EXPECT_EQ(&spec_of(spec.command), &spec);
    const std::string_view operands = spec.operands.substr(0, spec.operands.find(" -- "));
    EXPECT_EQ(spec.takes.has_program, operands != spec.operands);
    EXPECT_EQ(spec.takes.count, std::ranges::count(operands, ' ') + 1);
    EXPECT_EQ(spec.takes.last_repeats, operands.ends_with("..."));
    EXPECT_EQ(spec.takes.source_first, spec.operands.starts_with("SOURCE"));
    EXPECT_EQ(spec.takes.mountpoint_last, spec.operands.ends_with("MOUNTPOINT"));
  }
}

TEST(OptionTable, TraitsSuitTheirOptions) {
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      SCOPED_TRACE(option.name);
      const OptionTraits& traits = option.traits;
      EXPECT_EQ(traits.names_file,
                option.value == "FILE" || (option.value == "DIR" && group.is_stored));
      if (traits.is_pool_test || traits.repeats != OptionTraits::Repeats::kLastStands) {
        EXPECT_NE(option.as<Rule::Kind>(), nullptr);
      }
      if (traits.sizing != OptionTraits::Sizing::kNeither || traits.suits_hadoop ||
          traits.check_packing != nullptr) {
        EXPECT_NE(option.as<Option::SetPacking>(), nullptr);
      }
    }
  }
}

}  // namespace
}  // namespace sievefs
