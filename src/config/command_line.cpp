#include "sievefs/config/command_line.h"

#include <fmt/core.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/config/command_table.h"
#include "sievefs/config/config_file.h"
#include "sievefs/config/mount_helper.h"
#include "sievefs/config/resolve.h"
#include "sievefs/source/mount_table.h"

namespace sievefs {
namespace {

// The option table as getopt_long wants it.
struct Grammar {
  static constexpr int kOperand = 1;
  static constexpr int kFirstLong = 256;

  Grammar() {
    for (const OptionGroup& group : option_table()) {
      for (const Option& one : group.options) {
        longs.push_back({one.name.data(), one.is_switch() ? optional_argument : required_argument,
                         nullptr, kFirstLong + static_cast<int>(options.size())});
        options.push_back(&one);
        flags.push_back(fmt::format("--{}", one.name));
        if (one.letter != 0) shorts += fmt::format("{}{}", one.letter, one.is_switch() ? "" : ":");
      }
    }
    longs.push_back({});
  }

  const Option* option_for(int code) const {
    if (code >= kFirstLong) return options[code - kFirstLong];
    const auto found = std::ranges::find(options, code, &Option::letter);
    return code == 0 || found == options.end() ? nullptr : *found;
  }

  std::string shorts = "-:";  // Operands in place, and no messages.
  std::vector<option> longs;
  std::vector<const Option*> options;
  std::vector<std::string> flags;
};

// Leaves the words after "--" in `settings.program` too.
SettingList read_words(std::vector<std::string> words, Settings& settings) {
  std::vector<std::string>& operands = settings.operands;
  const Grammar grammar;
  words.insert(words.begin(), "sievefs");
  std::vector<char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  const int count = static_cast<int>(pointers.size());

  SettingList flags;
  for (optind = 0; std::max(optind, 1) < count;) {
    const std::string& word = words[std::max(optind, 1)];
    const int code = ::getopt_long(count, pointers.data(), grammar.shorts.c_str(),
                                   grammar.longs.data(), nullptr);
    if (code == -1) break;
    if (code == Grammar::kOperand) {
      operands.emplace_back(optarg);
      continue;
    }
    const int letter = code == ':' || code == '?' ? optopt : code;
    const Option* option = grammar.option_for(letter);
    const bool is_long = word.starts_with("--");
    const std::string name = is_long || option == nullptr ? word.substr(0, word.find('='))
                                                          : fmt::format("-{:c}", letter);
    // An abbreviation would break when a later option began with it too.
    if (option == nullptr || (is_long && name.substr(2) != option->name)) {
      const std::vector<std::string_view> known(grammar.flags.begin(), grammar.flags.end());
      refuse_unknown(kCommandLine, "option", name, known);
    }
    flags.push_back({option, name, optarg != nullptr ? optarg : "true", kCommandLine});
    if (code == ':') flags.back().refuse(fmt::format("give {} after it", option->value));
  }
  settings.program.assign(words.begin() + std::max(optind, 1), words.end());
  operands.append_range(settings.program);
  return flags;
}

void take_command(Settings& settings) {
  if (settings.operands.empty()) return;
  const std::string& first = settings.operands.front();
  std::vector<std::string_view> names;
  for (const CommandSpec& spec : command_table()) {
    if (spec.name == first) {
      settings.command = spec.command;
      settings.names_command = true;
      settings.operands.erase(settings.operands.begin());
      return;
    }
    names.push_back(spec.name);
  }
  if (!find_nearest(first, names).empty() && ::access(first.c_str(), F_OK) != 0) {
    refuse_unknown(kCommandLine, "command or source directory", first, names);
  }
}

void check_flag(const Setting& flag, Command command) {
  for (const OptionGroup& group : option_table()) {
    if (std::ranges::contains(group.options, flag.option->name, &Option::name) &&
        !std::ranges::contains(group.commands, command)) {
      flag.refuse(fmt::format("`sievefs {0}` has no such option; see `sievefs {0} --help`",
                              spec_of(command).name));
    }
  }
}

// Through its links, and as the shell's $PWD would give it.
std::vector<std::string> spell_absolutely(const std::filesystem::path& source) {
  std::error_code ignored;
  const char* shells_directory = std::getenv("PWD");
  std::vector<std::string> roots;
  for (const auto& root :
       {std::filesystem::weakly_canonical(std::filesystem::absolute(source, ignored), ignored),
        (shells_directory != nullptr ? shells_directory : "") / source}) {
    if (root.is_absolute()) roots.push_back((root / "").lexically_normal().parent_path());
  }
  return roots;
}

void take_operands(Settings& settings) {
  const CommandSpec& spec = spec_of(settings.command);
  std::vector<std::string>& given = settings.operands;
  size_t wanted = spec.takes.count;
  if (spec.takes.has_program) {
    if (settings.program.empty() || settings.program.size() >= given.size()) {
      throw UsageError("give SOURCE, then '--' and the command; see `sievefs exec --help`");
    }
    given.resize(given.size() - settings.program.size());
  }
  if (settings.command == Command::kExplain && !settings.has_options && !given.empty() &&
      locate_in_view(given.front())) {
    wanted = 1;
  }
  if (given.size() < wanted) {
    throw UsageError(fmt::format("give {}; see `sievefs {}--help`", spec.operands,
                                 settings.names_command ? fmt::format("{} ", spec.name) : ""));
  }
  if (given.size() > wanted && !spec.takes.last_repeats) {
    throw UsageError(
        fmt::format("{} is one word too many after {}; quote patterns, or the shell "
                    "expands them",
                    quote(given[wanted]), spec.operands));
  }
  if (spec.takes.source_first) {
    settings.selection.source = given.front();
    settings.selection.filter.roots = spell_absolutely(given.front());
  }
  if (spec.takes.mountpoint_last) settings.mount.mountpoint = given.back();
}

}  // namespace

Settings parse_command_line(std::vector<std::string> words) {
  restore_mount_options(words);
  return parse_words(std::move(words));
}

Settings parse_words(std::vector<std::string> words) try {
  Settings settings;
  settings.words = words;
  SettingList flags = read_words(std::move(words), settings);
  take_command(settings);
  const auto is_question = [](const Setting& flag) { return flag.option->traits.is_question; };
  if (std::ranges::any_of(flags, is_question)) std::erase_if(flags, std::not_fn(is_question));

  Layer typed;
  for (const Setting& flag : flags) {
    check_flag(flag, settings.command);
    typed.add(flag);
    settings.has_options |= flag.option->name != "log-level";
  }
  Layer all;
  for (const Setting& file : typed.config_files) all.put_under(read_config_file(file.value));
  all.put_under(std::move(typed));
  resolve(all, settings);
  if (!settings.help && !settings.version) take_operands(settings);
  return settings;
} catch (const Error& error) {
  throw UsageError(error.what());
}

}  // namespace sievefs
