#pragma once

#include <spdlog/common.h>

#include <string>
#include <string_view>
#include <vector>

#include "sievefs/index/catalog.h"
#include "sievefs/mount/mount_options.h"
#include "sievefs/plan/plan_options.h"

namespace sievefs {

enum class Command { kMount, kLs, kExplain, kPlan, kCat, kStatus, kSync, kReload, kExec };

// Everything that the user asked for, checked.
struct Settings {
  Command command = Command::kMount;
  bool names_command = false;  // `mount` may be left out.
  std::vector<std::string> operands;
  std::vector<std::string> program;  // For `exec`: the words after "--".
  std::vector<std::string> words;    // All of them, to read again for a reload.
  bool has_options = false;          // Other than those of every command.

  Selection selection;
  PlanOptions plan;
  MountOptions mount;

  bool null_ended = false;
  bool json = false;
  bool paths = false;
  bool tar = false;
  bool with_filename = false;
  std::string output;
  spdlog::level::level_enum log_level = spdlog::level::info;
  bool help = false;
  bool version = false;
};

}  // namespace sievefs
