#include "sievefs/base/units.h"

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr std::string_view kSizePrefixes = "kmgtpe";

// A decimal number, kept exact as digits / divisor, and the letters after it.
struct Quantity {
  uint64_t digits = 0;
  uint64_t divisor = 1;
  std::string unit;

  absl::uint128 times(uint64_t scale) const { return absl::uint128(digits) * scale / divisor; }
};

std::optional<Quantity> parse_quantity(std::string_view typed) {
  constexpr size_t kMostDecimals = 18;
  std::string text(typed);
  absl::StripAsciiWhitespace(&text);
  std::string number = text.substr(0, text.find_first_not_of("0123456789."));
  Quantity quantity;
  quantity.unit = text.substr(number.size());
  absl::StripAsciiWhitespace(&quantity.unit);
  if (const size_t point = number.find('.'); point != std::string::npos) {
    number.erase(point, 1);
    if (number.size() - point > kMostDecimals) return std::nullopt;
    for (size_t i = point; i < number.size(); ++i) quantity.divisor *= 10;
  }
  if (!absl::SimpleAtoi(number, &quantity.digits)) return std::nullopt;
  return quantity;
}

// 0 for an unknown unit.
uint64_t bytes_per(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = kSizePrefixes.find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "ib" || rest == "b")) return 0;
  uint64_t bytes = 1;
  for (size_t i = 0; i <= power; ++i) bytes *= rest == "b" ? 1000 : 1024;
  return bytes;
}

std::optional<Age> try_parse_age(std::string_view text) {
  using std::chrono::hours;
  constexpr Age kOldest = hours(24 * 365 * 200);
  const auto quantity = parse_quantity(text);
  if (!quantity) return std::nullopt;
  for (const auto& [unit, length] : {std::pair<std::string_view, Age>{"s", std::chrono::seconds(1)},
                                     {"m", std::chrono::minutes(1)},
                                     {"h", hours(1)},
                                     {"d", hours(24)},
                                     {"w", hours(24 * 7)}}) {
    const absl::uint128 nanos = quantity->times(length.count());
    if (quantity->unit == unit && nanos <= kOldest.count()) return Age(static_cast<int64_t>(nanos));
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_count(std::string_view text) {
  uint64_t count = 0;
  if (!absl::SimpleAtoi({text.data(), text.size()}, &count) || count > kLargest) {
    throw UsageError(quote(text) + " is not a whole number; write digits alone, as in 2500");
  }
  return count;
}

uint64_t parse_size(std::string_view text) {
  const auto quantity = parse_quantity(text);
  const uint64_t scale = quantity ? bytes_per(absl::AsciiStrToLower(quantity->unit)) : 0;
  // "2.500" is 2500 in much of the world, and nobody means two and a half bytes.
  if (scale == 0 || (scale == 1 && quantity->divisor != 1)) {
    throw UsageError(quote(text) +
                     " is not a size; write bytes with no separators (2500) or add a unit (2.5K)");
  }
  if (quantity->times(scale) > kLargest) {
    throw UsageError(quote(text) + " is too large; a size must be under 8 EiB");
  }
  return static_cast<uint64_t>(quantity->times(scale));
}

double parse_share(std::string_view text) {
  double percent = 0;
  const char* end = text.data() + text.size();
  const char* rest = std::from_chars(text.data(), end, percent).ptr;
  if (std::string_view(rest, end) != "%" || !(percent > 0 && percent <= 100)) {
    throw UsageError(quote(text) + " is not a share above 0% and up to 100%; write 5% or 0.5%");
  }
  return percent / 100;
}

Age parse_age(std::string_view text) {
  if (const auto age = try_parse_age(text)) return *age;
  throw UsageError(quote(text) + " is not an age; write 90s, 15m, 12h, 7d or 2w, up to 200 years");
}

TimeLimit parse_time_limit(std::string_view text) {
  if (const auto age = try_parse_age(text)) return *age;
  if (text.starts_with('@')) {
    if (const auto since_1970 = try_parse_age(std::string(text.substr(1)) + 's')) {
      return Timestamp{} + *since_1970;
    }
  }
  // Abseil would read "26-01-02" as the year 26.
  const bool starts_with_year = text.size() > 4 && text.find_first_not_of("0123456789") == 4;
  for (const char* format :
       {"%Y-%m-%d", "%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S %z",
        "%Y-%m-%d%ET%H:%M", "%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%E*S"}) {
    absl::Time time;
    if (starts_with_year &&
        absl::ParseTime(format, std::string(text), absl::LocalTimeZone(), &time, nullptr)) {
      const timespec parsed = absl::ToTimespec(time);
      return Timestamp{parsed.tv_sec, static_cast<uint32_t>(parsed.tv_nsec)};
    }
  }
  throw UsageError(
      quote(text) +
      " is not a time; write a date (2026-01-31), a local time (2026-01-31 08:00), one "
      "with its zone (2026-01-31T08:00:00Z), @SECONDS or an age (90s, 15m, 12h, 7d, 2w)");
}

std::string format_count(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string format_count(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1024;
  size_t power = 0;
  for (; scaled >= 1023.95; ++power) scaled /= 1024;
  return fmt::format("{:.1f} {}iB", scaled, absl::ascii_toupper(kSizePrefixes[power]));
}

}  // namespace sievefs
