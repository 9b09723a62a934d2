#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sievefs/filter/pattern.h"

namespace sievefs {

// A KEY of --group or --partition: the part of a path that related files have in common. Safe to
// share between threads. A result may lie in `room`.
class PathKey {
 public:
  PathKey() = default;

  // Throws UsageError.
  PathKey(const std::string& text, bool ignore_case);

  bool is_set() const { return kind_ != Kind::kNone; }

  // As it was typed.
  const std::string& text() const { return text_; }

  // Nothing if it is not set, or its regex does not match.
  std::optional<std::string_view> find(std::string_view path, std::string& room) const;

  std::string_view group_of(std::string_view path, std::string& room) const {
    return find(path, room).value_or(path);
  }
  std::string_view partition_of(std::string_view path, std::string& room) const {
    return find(path, room).value_or("");
  }

  // A hash of group_of(). Samples and shuffles are meant to last, so the formula must never change.
  uint64_t hash_group(std::string_view path, uint64_t seed) const;

 private:
  enum class Kind : uint8_t { kNone, kStem, kDirectory, kRegex };

  Kind kind_ = Kind::kNone;
  std::string text_;
  std::optional<Pattern> pattern_;
};

// With a '/' between the captures of a regex, for people and for plan.json.
std::string shown_key(std::string_view key);

}  // namespace sievefs
