#include "sievefs/filter/wildcard.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace sievefs {
namespace {

using Bytes = std::bitset<256>;

// To git, a vertical tab and a form feed are not spaces.
bool is_space(unsigned char byte) {
  return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

bool add_named_class(std::string_view name, Bytes& bytes) {
  using Named = std::pair<std::string_view, bool (*)(unsigned char)>;
  static const std::array<Named, 12> classes{{{"alnum", absl::ascii_isalnum},
                                              {"alpha", absl::ascii_isalpha},
                                              {"blank", absl::ascii_isblank},
                                              {"cntrl", absl::ascii_iscntrl},
                                              {"digit", absl::ascii_isdigit},
                                              {"graph", absl::ascii_isgraph},
                                              {"lower", absl::ascii_islower},
                                              {"print", absl::ascii_isprint},
                                              {"punct", absl::ascii_ispunct},
                                              {"space", is_space},
                                              {"upper", absl::ascii_isupper},
                                              {"xdigit", absl::ascii_isxdigit}}};
  const auto* found = std::ranges::find(classes, name, &Named::first);
  if (found == classes.end()) return false;
  for (size_t byte = 0; byte < bytes.size(); ++byte) {
    if (found->second(byte)) bytes.set(byte);
  }
  return true;
}

// Takes one byte, which may be escaped. Nothing at the end of the text.
std::optional<unsigned char> take_byte(std::string_view& text) {
  if (text.starts_with('\\')) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  return std::exchange(text, text.substr(1)).front();
}

// Takes what follows a '['.
std::optional<Bytes> take_class(std::string_view& text) {
  const bool is_negated = text.starts_with('!') || text.starts_with('^');
  text.remove_prefix(is_negated ? 1 : 0);
  Bytes bytes;
  do {
    const size_t end = text.starts_with("[:") ? text.find(']', 2) : std::string_view::npos;
    if (end != std::string_view::npos && end > 2 && text[end - 1] == ':') {
      if (!add_named_class(text.substr(2, end - 3), bytes)) return std::nullopt;
      text.remove_prefix(end + 1);
      continue;
    }
    const std::optional<unsigned char> low = take_byte(text);
    std::optional<unsigned char> high = low;
    if (text.starts_with('-') && !text.starts_with("-]")) {
      text.remove_prefix(1);
      high = take_byte(text);
    }
    if (!low || !high) return std::nullopt;
    bytes.set(*low);
    for (size_t byte = *low; byte <= *high; ++byte) bytes.set(byte);
  } while (!text.starts_with(']'));
  text.remove_prefix(1);
  return is_negated ? ~bytes : bytes;
}

// Matches items from the front of `text`, where a star stands for any number of them. Only the
// latest star is ever tried again, since a later one can make up for any choice of an earlier.
template <typename Pattern, typename IsStar, typename Take, typename Fits>
bool match_items(const Pattern& pattern, std::string_view text, IsStar is_star, Take take,
                 Fits fits) {
  auto at = pattern.begin();
  std::optional<std::pair<decltype(at), std::string_view>> after_star;
  while (!text.empty()) {
    if (at != pattern.end() && is_star(*at)) {
      after_star = {++at, text};
    } else if (at != pattern.end() && fits(*at, take(text))) {
      ++at;
    } else if (after_star) {
      take(after_star->second);
      std::tie(at, text) = *after_star;
    } else {
      return false;
    }
  }
  return std::all_of(at, pattern.end(), is_star);
}

}  // namespace

std::optional<Wildcard> Wildcard::parse(std::string_view text) {
  Wildcard parsed;
  while (!text.empty()) {
    Name& name = parsed.names_.back();
    if (text.starts_with('*')) {
      text.remove_prefix(1);
      name += kStar;
    } else if (text.starts_with('?') || text.starts_with('[')) {
      const bool is_any = std::exchange(text, text.substr(1)).starts_with('?');
      const std::optional<Bytes> bytes = is_any ? ~Bytes() : take_class(text);
      if (!bytes) return std::nullopt;
      name += static_cast<Token>(kFirstClass + parsed.classes_.size());
      parsed.classes_.push_back(*bytes);
    } else if (const std::optional<unsigned char> byte = take_byte(text); !byte) {
      return std::nullopt;
    } else if (*byte == '/') {
      parsed.names_.emplace_back();
    } else {
      name += *byte;
    }
  }
  // At the end, `**` stands for one name or more.
  if (is_any_depth(parsed.names_.back())) parsed.names_.emplace_back(1, kStar);
  return parsed;
}

bool Wildcard::is_any_depth(const Name& name) {
  return name.size() > 1 && name.find_first_not_of(kStar) == Name::npos;
}

bool Wildcard::matches_name(const Name& name, std::string_view text) const {
  const auto fits = [&](Token token, unsigned char byte) {
    return token >= kFirstClass ? classes_[token - kFirstClass][byte] : token == byte;
  };
  if (name.empty() || (name.back() != kStar && !fits(name.back(), text.back()))) return false;
  return match_items(
      name, text, [](Token token) { return token == kStar; },
      [](std::string_view& rest) { return std::exchange(rest, rest.substr(1)).front(); }, fits);
}

bool Wildcard::matches(std::string_view path) const {
  const auto take_name = [](std::string_view& rest) {
    const std::string_view name = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    return name;
  };
  return match_items(names_, path, is_any_depth, take_name,
                     [&](const Name& name, std::string_view text) {
                       return !text.empty() && matches_name(name, text);
                     });
}

std::pair<std::string, bool> Wildcard::ending() const {
  const Name& last = names_.back();
  const auto wild =
      std::find_if(last.rbegin(), last.rend(), [](Token one) { return one >= kStar; });
  return {{wild.base(), last.end()}, wild == last.rend()};
}

}  // namespace sievefs
