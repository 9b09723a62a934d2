#include "sievefs/filter/exclude_syntax.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <array>
#include <string>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

struct ForeignSyntax {
  ForeignSyntax(const char* expression, const char* message)
      : regex(expression, RE2::Latin1), error_message(message) {}

  RE2 regex;
  const char* error_message;  // Follows the quoted line.
};

// The expressions must not match the usual gitignore templates, which contain `~$*`,
// `$RECYCLE.BIN/`, `$tf/`, `*$py.class`, `\#*\#`, and macOS's file name "Icon" plus a CR.
const auto& get_foreign_syntaxes() {
  static const std::array<ForeignSyntax, 9> syntaxes{{
      {R"(^[-+] )",
       "is in rsync's syntax; drop each '- ', turn '+ ' into '!', and put those lines last"},
      {R"(\r)",
       "contains a lone CR; save the file as UTF-8 with LF or CRLF line ends, or put the CR in "
       "brackets to match it"},
      {R"((?:^|[^\\])\{[^{}]*,[^{}]*\})",
       "lists alternatives, but braces are plain text here; give each pattern a line, or write "
       "\\{ for the character"},
      {R"(^!?~(?:/|[a-z][\w-]*/.))",
       "starts with '~', which is not expanded; write the path relative to the source, or \\~ for "
       "the character"},
      {R"((?:^|[^\\])\$\{\w+\}|(?:^!?|/)(?:\$[A-Z][A-Z_0-9]+|%[A-Za-z_]{3,}%)(?:[/\\]|$))",
       "contains an environment variable, which is not expanded; write the path relative to the "
       "source, or \\$ or \\% for the character"},
      {R"((?:^!?|/)(?:".*"|'.*')(?:/| *$))",
       "is quoted, but quotes match literally; remove them, or put a backslash before the first"},
      {R"((?:^|[^\\])(?:\\\\)*\\(?:[\w*\x80-\xff]|$)|\w\\\.)",
       "contains a backslash, which only escapes the next character; write '/' between "
       "directories, [*] for a literal '*', or \\\\ for a literal backslash"},
      {R"(^[ \t]|(?:^|[^\\])\t *$)",
       "starts with whitespace or ends with a tab, which would be part of the file name; remove "
       "it, or put a backslash before it"},
      {R"([^\\][ \t]#[ \t])",
       "ends with a comment, which would be part of the pattern; put the comment on its own line, "
       "or write \\# for the character"},
  }};
  return syntaxes;
}

}  // namespace

void validate_exclude_line(std::string_view line) {
  static const RE2 comment(R"(^[ \t]*#)", RE2::Latin1);
  static const RE2 literal_text(R"(\[[^\]]+\]|Icon\r$)", RE2::Latin1);
  // With CR line ends the whole file is one line, which may start with a comment.
  if (RE2::PartialMatch(line, comment) && !line.substr(0, line.size() - 1).contains('\r')) return;
  std::string pattern(line);
  RE2::GlobalReplace(&pattern, literal_text, "?");
  for (const ForeignSyntax& syntax : get_foreign_syntaxes()) {
    if (RE2::PartialMatch(pattern, syntax.regex)) {
      throw UsageError(fmt::format("{} {}", quote(line), syntax.error_message));
    }
  }
  const std::string_view negation = line.starts_with('!') ? "!" : "";
  if (line.substr(negation.size()).starts_with("./")) {
    throw UsageError("no path holds a './'; write " +
                     quote(fmt::format("{}{}", negation, line.substr(negation.size() + 1))));
  }
}

}  // namespace sievefs
