#pragma once

#include <string>
#include <vector>

namespace sievefs {

// For the type fuse.sievefs, mount(8) runs mount.fuse3, which runs us with the words
// `SOURCE MOUNTPOINT -o LIST`. That list is not the one that the user wrote:
//
// - Both programs divide it at commas that we take literally, and remove or move the pieces that
//   they know. So `exclude={proc,dev,sys}` arrives as `exclude={proc,sys}`.
// - Newer versions of mount(8) keep only the last of two equal pieces, even in different pools.
// - An option with a lone double quote is lost, with all that follow it.
//
// Nothing in the list shows that this has happened. So if `words` came that way, this puts back the
// list as written, from the command line of the mount(8) that waits for us and from its fstab.
// Where those cannot be read, it throws UsageError for a list that may have been damaged.
void restore_mount_options(std::vector<std::string>& words);

}  // namespace sievefs
