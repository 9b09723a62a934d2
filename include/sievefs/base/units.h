#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "sievefs/base/timestamp.h"

namespace sievefs {

using Age = std::chrono::nanoseconds;

// A fixed time, or one that slides: so long before now.
using TimeLimit = std::variant<Timestamp, Age>;

// Each throws UsageError, saying what to write instead.
uint64_t parse_count(std::string_view text);
uint64_t parse_size(std::string_view text);
double parse_share(std::string_view text);  // "5%" gives 0.05.
Age parse_age(std::string_view text);
TimeLimit parse_time_limit(std::string_view text);

std::string format_count(uint64_t count);                         // 1,204
std::string format_count(uint64_t count, std::string_view noun);  // 1 file; 1,204 files
std::string format_size(uint64_t bytes);                          // 3.1 GiB

}  // namespace sievefs
