#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/cli/version.h"
#include "sievefs/config/command_table.h"
#include "sievefs/config/option_table.h"

namespace sievefs {
namespace {

void write_title(Output& out, std::string_view title) {
  out.write(fmt::format("\n{}\n", out.styled(Style::kBold, fmt::format("{}:", title))));
}

void write_options(Output& out, Command command) {
  std::string_view title;
  for (const OptionGroup& group : option_table()) {
    if (!std::ranges::contains(group.commands, command)) continue;
    if (std::exchange(title, group.title) != group.title) write_title(out, title);
    for (const Option& option : group.options) {
      const std::string letter = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
      out.write(fmt::format("  {:3} {:25} {}\n", letter,
                            fmt::format("--{} {}", option.name, option.value), option.help));
    }
  }
}

}  // namespace

int run_help(const Settings& settings) {
  Output out;
  const CommandSpec& spec = spec_of(settings.command);
  if (settings.help) {
    const std::string name =
        fmt::format(fmt::runtime(settings.names_command ? "{}" : "[{}]"), spec.name);
    std::string operands(spec.operands);
    operands.insert(std::min(operands.find(" -- "), operands.size()), " [OPTION]...");
    out.write(fmt::format("Usage: sievefs {} {}\n{}\n", name, operands, spec.summary));
    if (!settings.names_command) {
      write_title(out, "Other commands, each with its own --help");
      for (const CommandSpec& other : command_table().subspan(1)) {
        out.write(fmt::format("  {:9} {}\n", other.name, other.summary));
      }
    }
    write_options(out, settings.command);
    write_title(out, "Examples");
    out.write("  " + absl::StrReplaceAll(std::string(spec.examples), {{"\n", "\n  "}}));
    out.write("\n\nThe whole manual: man sievefs\n");
  } else {
    const std::string_view commit = get_build_commit();
    out.write(fmt::format("sievefs " SIEVEFS_VERSION "{}{}\n", commit.empty() ? "" : "+g", commit));
  }
  out.flush();
  return 0;
}

}  // namespace sievefs
