#include "sievefs/config/command_table.h"

#include <algorithm>
#include <array>

namespace sievefs {
namespace {

constexpr OperandRules kSource{.source_first = true};
constexpr OperandRules kMountpoint{.mountpoint_last = true};
constexpr OperandRules kSourceAndMountpoint{
    .count = 2, .source_first = true, .mountpoint_last = true};
constexpr OperandRules kSourceAndPaths{.count = 2, .last_repeats = true, .source_first = true};
constexpr OperandRules kSourceAndProgram{.source_first = true, .has_program = true};
constexpr OperandRules kPlanAndSplits{.count = 2, .last_repeats = true};

}  // namespace

std::span<const CommandSpec> command_table() {
  static constexpr std::array<CommandSpec, 9> kTable{{
      {Command::kMount, "mount", "SOURCE MOUNTPOINT", kSourceAndMountpoint,
       "Show the accepted files of SOURCE, read-only, at MOUNTPOINT.",
       "sievefs data view --glob '*.log' --min-size 1K\n"
       "sievefs data view --pool logs --regex '.*\\.log' --pool tables --glob '*.csv'\n"
       "fusermount3 -u view"},
      {Command::kLs, "ls", "SOURCE", kSource, "Print the accepted paths, in byte order.",
       "sievefs ls data --newer 7d --exclude .git\n"
       "sievefs ls . -0 --glob '*.jpg' | xargs -0 sha256sum"},
      {Command::kExplain, "explain", "SOURCE PATH...", kSourceAndPaths,
       "Say which rule shows or hides each path, of a source or of a view.",
       "sievefs explain data 2026/app.log --config rules.toml"},
      {Command::kPlan, "plan", "SOURCE", kSource,
       "Pack the accepted files into splits, with no mount.",
       "sievefs plan data --split-size 64M --cut lines\n"
       "sievefs plan data --splits 100 --output plan"},
      {Command::kCat, "cat", "PLAN_DIR SPLIT...", kPlanAndSplits,
       "Print the records of splits, given by name or by position from 0.",
       "sievefs cat plan 0 1 2 | wc -l\n"
       "sievefs cat plan 0 --paths -0 | (cd data && xargs -0 -r sha256sum)"},
      {Command::kStatus, "status", "MOUNTPOINT", kMountpoint,
       "Report on a mount; exit 1 if it needs attention.", "sievefs status view --json"},
      {Command::kSync, "sync", "MOUNTPOINT", kMountpoint,
       "Rescan, and return once every earlier change shows.",
       "sievefs sync view && rsync -a view/ backup/"},
      {Command::kReload, "reload", "MOUNTPOINT", kMountpoint,
       "Read a mount's config and other files of rules again.", "sievefs reload view"},
      {Command::kExec, "exec", "SOURCE -- COMMAND...", kSourceAndProgram,
       "Run a command inside a view that lasts as long as it does.",
       "sievefs exec data --gitignore -- grep -rc line .\n"
       "sievefs exec data --max-size 100M -- rsync -a . \"$PWD/backup\""},
  }};
  return kTable;
}

const CommandSpec& spec_of(Command command) {
  const std::span<const CommandSpec> table = command_table();
  return *std::ranges::find(table, command, &CommandSpec::command);
}

}  // namespace sievefs
