#pragma once

namespace sievefs {

// The git commit of this build, followed by "-dirty" if the checkout had changes. Empty for a build
// from a source archive.
const char* get_build_commit();

}  // namespace sievefs
