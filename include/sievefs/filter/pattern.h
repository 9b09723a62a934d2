#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace sievefs {

// A compiled regex, matched against a whole path. Safe to share between threads.
//
// It reads the path as UTF-8, with each invalid byte as one character. A regex that itself names
// bytes past ASCII (\xff, or invalid UTF-8) reads the path as bytes instead.
class Pattern {
 public:
  enum class Captures { kIgnored, kNeeded };

  // Throws UsageError.
  Pattern(const std::string& regex, bool ignore_case, Captures captures = Captures::kIgnored);

  bool matches(std::string_view path) const;

  // If it matches, sets `captured` to the path's own bytes for each capture, with NULs between.
  bool capture(std::string_view path, std::string& captured) const;

  // Two texts between which lie all valid paths that match. Nothing if no such are known.
  std::optional<std::pair<std::string, std::string>> find_bounds() const;

 private:
  std::shared_ptr<const re2::RE2> regex_;
  bool reads_bytes_ = false;

  // Most patterns are ".*TEXT" or ".*TEXT.*", which need no automaton. Most others end in a text,
  // which rejects a path sooner.
  std::optional<std::string> text_;
  bool text_ends_path_ = false;
};

}  // namespace sievefs
