#pragma once

#include <cstdint>
#include <string>

namespace sievefs {

// Whether a call on a view has failed so because its daemon has died, before the call or during it.
bool shows_dead_daemon(int error);

// Lazily unmounts the topmost mount at the absolute `path`, with fusermount3 if umount2 is refused.
// Returns false if that fails.
bool detach_mount(std::string path);

// Takes an absolute path. False if one is left there.
bool remove_dead_views(const std::string& path);

// Clears away a view whose daemon has died, and checks that a new one can be mounted here.
// Returns the absolute path. Throws Error, with the fix.
std::string prepare_mountpoint(const std::string& mountpoint);

// Unmounts the view with this device number, even if it is in use. It may have moved, or be gone.
void detach_view(uint64_t device, const std::string& mountpoint);

}  // namespace sievefs
