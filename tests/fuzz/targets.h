#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sievefs {

// Each takes any bytes. It throws std::logic_error if a parser breaks a promise, and never Error.
using FuzzTarget = void (*)(std::string_view input);
const std::map<std::string, FuzzTarget>& fuzz_targets();

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

void fuzz_codecs(std::string_view input);
void fuzz_records(std::string_view input);
void fuzz_opening(std::string_view input);

}  // namespace sievefs
