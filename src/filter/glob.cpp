#include "sievefs/filter/glob.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/utf8.h"

namespace sievefs {
namespace {

class Translator {
 public:
  explicit Translator(std::string_view glob) : rest_(glob) {}

  std::string translate() {
    while (!rest_.empty()) translate_next();
    if (!open_braces_.empty()) {
      throw UsageError("a '{' is never closed; write \\{ for the character");
    }
    return regex_;
  }

 private:
  bool skip(std::string_view prefix) {
    const bool found = rest_.starts_with(prefix);
    if (found) rest_.remove_prefix(prefix.size());
    return found;
  }

  // Names hold brackets and braces too, so what stood between them also matches as plain text.
  void end_with_own_text(std::string_view from) {
    regex_ += '|';
    for (const char byte : from.substr(0, from.size() - rest_.size())) append_literal(byte);
    regex_ += ')';
  }

  void translate_next() {
    const std::string_view start = rest_;
    const bool starts_name = regex_.empty() || regex_.ends_with('/') || regex_.ends_with("/)?") ||
                             regex_.ends_with("(?:") || regex_.ends_with('|');
    if (starts_name && skip("**/")) {
      regex_ += "(?:.*/)?";
    } else if (skip("**")) {
      regex_ += ".*";
    } else if (skip("*")) {
      regex_ += "[^/]*";
    } else if (skip("?")) {
      regex_ += "[^/]";
    } else if (skip("[")) {
      regex_ += "(?:";
      translate_class();
      end_with_own_text(start);
    } else if (skip("{")) {
      open_braces_.push_back(start);
      regex_ += "(?:";
    } else if (!open_braces_.empty() && skip(",")) {
      regex_ += '|';
    } else if (!open_braces_.empty() && skip("}")) {
      open_braces_.size() > 1 ? regex_.push_back(')') : end_with_own_text(open_braces_.back());
      open_braces_.pop_back();
    } else {
      if (rest_.starts_with('\\')) regex_ += R"(\\?)";
      append_literal(take_literal());
    }
  }

  char take_literal() {
    if (skip("\\") && rest_.empty()) {
      throw UsageError(R"(it ends in a lone '\'; write \\ for the character)");
    }
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
  }

  void append_literal(char byte) {
    if (absl::ascii_ispunct(byte) && byte != '/' && byte != '_') regex_ += '\\';
    regex_ += byte;
  }

  void translate_class() {
    regex_ += skip("!") || skip("^") ? "[^/" : "[";
    do {
      if (rest_.empty()) throw UsageError("a '[' is never closed; write \\[ for the character");
      if (!translate_named_class()) translate_range();
    } while (!skip("]"));
    regex_ += ']';
  }

  // No class may match the '/' between names, so those that hold it are spelled out.
  bool translate_named_class() {
    const size_t end = rest_.find(":]", 2);
    if (!rest_.starts_with("[:") || end == std::string_view::npos) return false;
    if (skip("[:punct:]")) {
      regex_ += R"(!-\.:-@\[-`{-~)";
    } else if (skip("[:graph:]")) {
      regex_ += R"(!-\.0-~)";
    } else if (skip("[:print:]")) {
      regex_ += R"( -\.0-~)";
    } else {
      regex_ += rest_.substr(0, end + 2);
      rest_.remove_prefix(end + 2);
    }
    return true;
  }

  void translate_range() {
    const char low = take_literal();
    if (low == '/') throw UsageError("'/' cannot stand between '[' and ']'");
    append_literal(low);
    if (rest_.size() < 2 || rest_.starts_with("-]") || !skip("-")) return;
    const char high = take_literal();
    if (high == '/') throw UsageError("'/' cannot stand between '[' and ']'");
    // As in "[2019-01]", which is meant as plain text.
    if (absl::ascii_isascii(low) && absl::ascii_isascii(high) && high < low) return;
    if (static_cast<unsigned char>(low) < '/' && static_cast<unsigned char>(high) > '/') {
      regex_ += "-\\.0";
    }
    regex_ += '-';
    append_literal(high);
  }

  std::string_view rest_;
  std::string regex_;
  std::vector<std::string_view> open_braces_;  // The glob from each of them on.
};

// Paths are tried in the composed form too.
std::string translate(std::string_view glob) {
  const std::string regex = Translator(glob).translate();
  const std::string composed = normalized(glob, NormalForm::kComposed);
  return composed == glob ? regex
                          : fmt::format("(?:{}|{})", regex, Translator(composed).translate());
}

// The first place where one of `wanted` stands outside all braces, classes and escapes.
size_t find_outermost(std::string_view glob, std::string_view wanted) {
  int depth = 0;
  for (size_t at = 0; at < glob.size(); ++at) {
    if (depth == 0 && wanted.contains(glob[at])) return at;
    if (glob[at] == '\\') {
      ++at;
    } else if (glob[at] == '[') {
      at = std::min(glob.find(']', at + 2), glob.size());
    } else {
      depth = std::max(depth + int{glob[at] == '{'} - int{glob[at] == '}'}, 0);
    }
  }
  return std::string_view::npos;
}

std::string_view without_root(std::string_view glob) {
  if (glob.starts_with("./")) glob.remove_prefix(1);
  if (glob.starts_with('/')) glob.remove_prefix(1);
  return glob;
}

}  // namespace

std::string glob_to_regex(std::string_view glob) {
  const bool tests_name = !glob.contains('/');
  glob = without_root(glob);
  const std::string names = "/" + std::string(glob) + "/";
  for (const char* impossible : {"//", "/./", "/../"}) {
    if (names.contains(impossible)) {
      throw UsageError("it can match no path: no name in one is empty, '.' or '..'");
    }
  }
  std::string regex = translate(glob);
  if (!tests_name) return "/" + regex;

  // A name has no '/' for "**" to cross.
  for (size_t at = 0; at < regex.size(); ++at) {
    if (regex[at] == '\\') {
      ++at;
    } else if (regex[at] == '.') {
      regex.replace(at, 1, "[^/]");
    }
  }
  // ".*" says the same as ".*/[^/]*" here, in the form that Pattern matches fastest.
  return regex.starts_with("[^/]*") ? ".*" + regex.substr(5) : ".*/" + regex;
}

std::string glob_to_directory_regex(std::string_view glob) {
  constexpr size_t kMostLevels = 64;
  if (!glob.contains('/')) return ".*";
  glob = without_root(glob);
  std::string regex;
  size_t levels = 0;
  for (;; ++levels) {
    const std::string_view name = glob.substr(0, find_outermost(glob, "/"));
    if (name.contains("**") || name.contains('/') || levels == kMostLevels) {
      regex += "(?:/.*)?";
      break;
    }
    if (name.size() == glob.size()) break;
    regex += "(?:/" + translate(name);
    glob.remove_prefix(name.size() + 1);
  }
  while (levels-- > 0) regex += ")?";
  return regex;
}

std::vector<std::string> divide_glob(std::string_view glob) {
  for (size_t open = 0;; ++open) {
    const size_t found = find_outermost(glob.substr(open), "{");
    if (found == std::string_view::npos) return {std::string(glob)};
    open += found;
    std::vector<std::string> globs;
    std::string_view rest = glob.substr(open + 1);
    for (char last = ','; last == ',';) {
      const size_t end = find_outermost(rest, ",}");
      if (end == std::string_view::npos) return {std::string(glob)};
      globs.push_back(fmt::format("{}{}", glob.substr(0, open), rest.substr(0, end)));
      last = rest[end];
      rest.remove_prefix(end + 1);
    }
    const auto ends_in_slash = [](const std::string& one) { return one.ends_with('/'); };
    if (rest.empty() && std::ranges::any_of(globs, ends_in_slash)) return globs;
    open = glob.size() - rest.size() - 1;
  }
}

}  // namespace sievefs
