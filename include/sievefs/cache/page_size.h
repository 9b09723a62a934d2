#pragma once

#include <unistd.h>

#include <cstdint>

namespace sievefs {

inline uint64_t page_size() {
  static const auto size = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  return size;
}

}  // namespace sievefs
