#include "sievefs/filter/pattern.h"

#include <absl/container/fixed_array.h>
#include <re2/re2.h>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/utf8.h"
#include "sievefs/filter/regex_check.h"

namespace sievefs {
namespace {

bool names_bytes(const std::string& regex) {
  static const RE2 high_byte(R"((?:^|[^\\])(?:\\\\)*\\(?:x[89a-fA-F]|[23][0-7][0-7]))",
                             RE2::Latin1);
  return !is_utf8(regex) || RE2::PartialMatch(regex, high_byte);
}

constexpr std::string_view kForInvalidByte = "\ufffd";

std::string with_valid_characters(std::string_view path) {
  std::string valid;
  while (!path.empty()) {
    const size_t length = first_character(path).length;
    valid += length == 0 ? kForInvalidByte : path.substr(0, length);
    path.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

// Where a place in with_valid_characters(path) lies in the path itself.
size_t place_in_path(std::string_view path, size_t place) {
  size_t own = 0;
  for (size_t valid = 0; valid < place;) {
    const size_t length = first_character(path.substr(own)).length;
    valid += length == 0 ? kForInvalidByte.size() : length;
    own += std::max<size_t>(length, 1);
  }
  return own;
}

}  // namespace

Pattern::Pattern(const std::string& regex, bool ignore_case, Captures captures)
    : reads_bytes_(names_bytes(regex)) {
  RE2::Options options(RE2::Quiet);
  options.set_dot_nl(true);
  options.set_never_capture(captures == Captures::kIgnored);
  options.set_case_sensitive(!ignore_case);
  if (reads_bytes_) options.set_encoding(RE2::Options::EncodingLatin1);
  regex_ = std::make_shared<const RE2>(disable_class_merging(regex), options);
  if (reads_bytes_ && regex_->ok()) {
    // RE2 compares a literal that follows a leading '^' separately. If it factored that literal out
    // of an alternation, it encodes it as UTF-8 even in Latin-1 mode. An empty group prevents this.
    regex_ = std::make_shared<const RE2>("(?:)" + regex_->pattern(), options);
  }
  if (!regex_->ok()) {
    const std::string problem = regex_->error().substr(0, regex_->error().find(": "));
    std::string fix = "put '\\' before a character that stands for itself";
    if (regex.starts_with('*')) fix = "a shell pattern belongs in --glob or --exclude";
    if (regex_->error_code() == RE2::ErrorBadPerlOp) fix = "RE2 has no lookaround; use an exclude";
    if (regex_->error_code() == RE2::ErrorPatternTooLarge) fix = "use smaller repeat counts";
    throw UsageError(problem + "; " + fix);
  }
  if (captures == Captures::kNeeded) {
    if (regex_->NumberOfCapturingGroups() > 0) return;
    throw UsageError("give 'stem', 'dir', 'none' or a regex with parentheses around the key");
  }

  static const RE2 plain_text(R"(\^?\.\*((?:[\w/ -]|\\[[:punct:]])*)(\.\*)?\$?)");
  static const RE2 plain_ending(R"([^|]*?[*+?.)\]}]((?:[\w/ -]|\\[[:punct:]])+)\$?)");
  static const RE2 mode_change(R"(\(\?|\\Q)");
  static const RE2 escape(R"(\\(.))");
  if (ignore_case) return;
  std::string text;
  std::string after;
  if (RE2::FullMatch(regex, plain_text, &text, &after)) {
    regex_ = nullptr;  // The text says it all.
  } else if (RE2::PartialMatch(regex, mode_change) || !RE2::FullMatch(regex, plain_ending, &text)) {
    return;
  }
  RE2::GlobalReplace(&text, escape, "\\1");
  text_ = text;
  text_ends_path_ = after.empty();
}

bool Pattern::matches(std::string_view path) const {
  if (text_ && !(text_ends_path_ ? path.ends_with(*text_) : path.contains(*text_))) {
    return false;
  }
  if (!regex_) return true;
  if (reads_bytes_ || is_ascii(path)) return RE2::FullMatch(path, *regex_);
  return RE2::FullMatch(with_valid_characters(path), *regex_);
}

bool Pattern::capture(std::string_view path, std::string& captured) const {
  const std::string valid = reads_bytes_ || is_utf8(path) ? "" : with_valid_characters(path);
  const std::string_view text = valid.empty() ? path : valid;
  absl::FixedArray<re2::StringPiece> parts(regex_->NumberOfCapturingGroups() + 1);
  if (!regex_->Match(text, 0, text.size(), RE2::ANCHOR_BOTH, parts.data(),
                     static_cast<int>(parts.size()))) {
    return false;
  }
  const auto place_of = [&](const char* byte) -> size_t {
    return valid.empty() ? byte - text.data() : place_in_path(path, byte - text.data());
  };
  captured.clear();
  for (size_t i = 1; i < parts.size(); ++i) {
    if (i > 1) captured += '\0';
    if (parts[i].empty()) continue;
    const size_t begin = place_of(parts[i].data());
    captured += path.substr(begin, place_of(parts[i].data() + parts[i].size()) - begin);
  }
  return true;
}

std::optional<std::pair<std::string, std::string>> Pattern::find_bounds() const {
  constexpr int kLongest = 256;
  std::pair<std::string, std::string> bounds;
  if (regex_ && regex_->PossibleMatchRange(&bounds.first, &bounds.second, kLongest)) return bounds;
  return std::nullopt;
}

}  // namespace sievefs
