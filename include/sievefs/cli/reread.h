#pragma once

#include <functional>

#include "sievefs/config/settings.h"
#include "sievefs/mount/reloader.h"

namespace sievefs {

inline MountSettings mount_settings_of(const Settings& settings) {
  return {settings.selection, settings.plan, settings.mount};
}

// Gives a function that reads the command line and its files again, from today's working
// directory. To be called before the mount. The function is not thread-safe.
std::function<MountSettings()> make_rereader(const Settings& settings);

}  // namespace sievefs
