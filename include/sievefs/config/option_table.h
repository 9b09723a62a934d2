#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "sievefs/config/settings.h"

namespace sievefs {

// How an option behaves beside others. The defaults suit most options.
struct OptionTraits {
  // What it means to give a test more than once.
  enum class Repeats {
    kLastStands,
    kAlternatives,  // A file needs only one of these tests. Flags replace those of a config file.
    kOwnAlternatives,  // The same, but only among the uses of this one option.
    kAddUp,            // Every one applies, so a flag never brings back what a config file hid.
  };

  // The two ways to size splits. A pool uses only one, so each displaces the other.
  enum class Sizing { kNeither, kByCap, kByCount };

  Repeats repeats = Repeats::kLastStands;
  Sizing sizing = Sizing::kNeither;
  bool is_pool_test = false;  // After --pool, it applies to that pool alone.
  bool suits_hadoop = false;  // It is a packing option that Hadoop's packers obey too.
  bool names_file = false;    // In a config file, its value is relative to that file's directory.
  bool is_question = false;   // It is answered at once, and all other options are ignored.

  // Throws UsageError if this packing option makes no sense with the rest of the pool's packing.
  void (*check_packing)(const Packing&) = nullptr;
};

// One row of the table behind flags, -o, config files and --help.
struct Option {
  // Options that arrange or bring in others.
  enum class Directive { kPool, kOr, kConfig, kConf, kDefine, kList };

  // Both throw UsageError for a bad value.
  using SetPacking = void (*)(Packing&, const std::string& value);
  using SetWhole = void (*)(Settings&, const std::string& value);

  std::string_view name;
  char letter = 0;
  std::string_view value;  // What --help calls it. Empty for a switch: true or false.
  std::string_view help;
  std::variant<Rule::Kind, SetPacking, SetWhole, Directive> effect;
  OptionTraits traits = {};

  template <typename Effect>
  const Effect* as() const {
    return std::get_if<Effect>(&effect);
  }
  bool is(Directive directive) const { return as<Directive>() && *as<Directive>() == directive; }
  bool is_switch() const { return value.empty(); }
};

struct OptionGroup {
  std::string_view title;
  std::vector<Command> commands;
  bool is_stored = false;  // -o and config files have these too.
  std::vector<Option> options;
};

const std::vector<OptionGroup>& option_table();

// The options of -o and config files.
const Option* find_stored_option(std::string_view name);
std::vector<std::string_view> stored_option_names();

const Option& option_for(Option::Directive directive);

// Each throws UsageError.
std::string parse_name(const std::string& value);
bool parse_switch(const std::string& value);
unsigned parse_threads(const std::string& value);

}  // namespace sievefs
