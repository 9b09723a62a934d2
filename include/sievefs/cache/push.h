#pragma once

#include "sievefs/cache/open_files.h"

namespace sievefs {

enum class Pushed : uint8_t {
  kYes,
  kNo,    // It changed, or could not be read: its reader will find out which.
  kCold,  // It would have had to wait for the disk.
};

// Gives the kernel the whole of a small file that was at rest when changes() gave `as_of`.
Pushed push_file(OpenFiles& files, const OpenFiles::Use& use, uint64_t as_of,
                 const SourceFile& file, uint64_t size, bool may_wait);

// The same, from bytes that have been read already. False if it has changed.
bool push_bytes(OpenFiles& files, const OpenFiles::Use& use, uint64_t as_of,
                std::span<const char> bytes);

}  // namespace sievefs
