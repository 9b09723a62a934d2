#include "sievefs/filter/regex_check.h"

#include <re2/re2.h>

#include <cstdint>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

// Matches one token of a regex. Its groups capture an operator, a word boundary, the text within
// \Q...\E, and an atom.
const RE2& get_token_regex() {
  static const RE2 token(
      R"((?s)(\(\?[a-zA-Z-]*[:)]|\(\?P<\w+>|\{\d+(?:,\d*)?\}|[()|*+?^$]|\\[Az])|(\\[bB])|)"
      R"(\\Q(.*?)(?:\\E|$)|(\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\[pPx]\{[^}]*\}|\\[pP].|)"
      R"(\\x..|\\[0-7]{1,3}|\\.|.))",
      RE2::Latin1);
  return token;
}

// The regex over two letters: 'z' for each atom that can match '/', and 'a' for any other.
std::string reduce_to_slashes(const std::string& regex) {
  re2::StringPiece rest(regex);
  std::string reduced;
  std::string structure;
  std::string boundary;
  std::string quoted;
  std::string atom;
  while (RE2::Consume(&rest, get_token_regex(), &structure, &boundary, &quoted, &atom)) {
    reduced += boundary.empty() ? structure : "(?:)";
    for (const char byte : quoted) reduced += byte == '/' ? 'z' : 'a';
    if (atom.empty()) continue;
    const bool is_literal = atom.size() == 1 && atom != ".";
    if (is_literal) {
      reduced += atom == "/" ? 'z' : 'a';
    } else {
      const RE2 alone(atom, RE2::Quiet);
      reduced += !alone.ok() || RE2::FullMatch("/", alone) ? 'z' : 'a';
    }
  }
  return reduced;
}

bool can_start_with_slash(const std::string& regex) {
  std::string least;
  std::string greatest;
  const RE2 reduced(reduce_to_slashes(regex), RE2::Quiet);
  return !reduced.PossibleMatchRange(&least, &greatest, 2) || greatest >= "z";
}

[[noreturn]] void refuse(const std::string& fix) {
  throw UsageError(
      "it can match no path: a regex must match all of '/' plus the path below SOURCE; try " +
      quote(fix));
}

}  // namespace

std::string disable_class_merging(const std::string& regex) {
  if (!regex.contains('|')) return regex;
  std::string rewritten;
  for (re2::StringPiece rest(regex); !rest.empty();) {
    const char* const start = rest.data();
    if (!RE2::Consume(&rest, get_token_regex())) return regex;
    const std::string_view token(start, rest.data());
    rewritten += token == "|" ? "(?:)|" : token;
  }
  return rewritten;
}

size_t most_slashes(const std::string& regex) {
  constexpr int kDeepest = 64;
  std::string reduced = reduce_to_slashes(regex);
  RE2::GlobalReplace(&reduced, R"(\(\?P<\w+>)", "(");
  RE2::GlobalReplace(&reduced, "a", "(?:)");
  RE2::GlobalReplace(&reduced, R"(\^|\$|\\[Az])", "(?:)");
  std::string least;
  std::string greatest;
  const bool is_known = RE2(reduced, RE2::Quiet).PossibleMatchRange(&least, &greatest, kDeepest);
  return is_known && greatest.find_first_not_of('z') == std::string::npos ? greatest.size()
                                                                          : SIZE_MAX;
}

void refuse_unmatchable(const std::string& regex) {
  std::string body = regex.substr(regex.starts_with('^') ? 1 : 0);
  const bool has_branches = body.contains('|');
  if (!has_branches) {
    static const RE2 as_for_find(R"((?s)\\?\.(/[^*?{].*))", RE2::Latin1);
    static const RE2 ends_in_slash(R"((?s)(.*/)\$?)", RE2::Latin1);
    std::string part;
    if (RE2::FullMatch(body, as_for_find, &part)) refuse(part);
    if (RE2::FullMatch(body, ends_in_slash, &part)) {
      refuse((can_start_with_slash(part) ? "" : "/") + part + ".*");
    }
  }
  if (can_start_with_slash(regex)) return;

  static const RE2 slash_outside_class(R"((?s)(?:[^\[]|\[[^\]]*\])*/.*)", RE2::Latin1);
  const bool names_directory = RE2::FullMatch(body, slash_outside_class);
  const bool is_suffix = body.starts_with("\\.") || body.starts_with("(\\.");
  if (has_branches) body = "(" + body + ")";
  if (names_directory) refuse("/" + body);
  refuse((is_suffix ? ".*" : ".*/") + body);
}

}  // namespace sievefs
