#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sievefs {

// A pattern as git reads it: bytes, `*`, `?`, classes, and `**` as a whole name. A match takes
// time in proportion to the two lengths multiplied, at worst.
class Wildcard {
 public:
  // Nothing for one that is malformed, which to git matches nothing.
  static std::optional<Wildcard> parse(std::string_view text);

  // Names with '/' between them.
  bool matches(std::string_view path) const;

  // The plain text that its last name ends in, and whether that is all of that name.
  std::pair<std::string, bool> ending() const;

 private:
  friend class WildcardTrie;

  // A byte, kStar, or kFirstClass plus a position in `classes_`.
  using Token = char32_t;
  static constexpr Token kStar = 256;
  static constexpr Token kFirstClass = 257;
  using Name = std::u32string;

  static bool is_any_depth(const Name& name);
  bool matches_name(const Name& name, std::string_view text) const;

  std::vector<Name> names_{1};
  std::vector<std::bitset<256>> classes_;
};

}  // namespace sievefs
