#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "sievefs/config/settings.h"

namespace sievefs {

// How a command's operands are counted, and which of them Settings holds by name.
struct OperandRules {
  size_t count = 1;
  bool last_repeats = false;
  bool source_first = false;
  bool mountpoint_last = false;
  bool has_program = false;  // It follows the operands, after "--".
};

struct CommandSpec {
  Command command;
  std::string_view name;
  std::string_view operands;  // What --help and messages call them.
  OperandRules takes;
  std::string_view summary;
  std::string_view examples;
};

// In the order of --help, with the default command first.
std::span<const CommandSpec> command_table();

const CommandSpec& spec_of(Command command);

}  // namespace sievefs
