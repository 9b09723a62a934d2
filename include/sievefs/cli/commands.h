#pragma once

#include "sievefs/config/settings.h"

namespace sievefs {

// Each returns the exit status, or throws Error.
int run_mount(const Settings& settings);
int run_exec(const Settings& settings);
int run_ls(const Settings& settings);
int run_explain(const Settings& settings);
int run_plan(const Settings& settings);
int run_cat(const Settings& settings);
int run_status(const Settings& settings);
int run_help(const Settings& settings);

}  // namespace sievefs
