#include "sievefs/cli/output.h"

#include <fmt/core.h>

#include <cstdlib>

#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"

namespace sievefs {
namespace {

constexpr size_t kBufferBytes = 1 << 16;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Output::Output()
    : has_colour_(is_terminal_ && variable("NO_COLOR").empty() && variable("TERM") != "dumb") {}

std::string Output::styled(Style style, std::string_view text) const {
  if (!has_colour_) return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), text);
}

void Output::write(std::string_view text) {
  if (buffer_.size() + text.size() < kBufferBytes) {
    buffer_ += text;
    return;
  }
  flush();
  write_all(STDOUT_FILENO, text, "standard output");
}

void Output::append_path(std::string& text, std::string_view path) const {
  text += '.';
  if (is_terminal_) {
    text += printable(path);
  } else {
    append_escaped(text, path);
  }
}

std::string Output::shown_path(std::string_view path) const {
  std::string text;
  append_path(text, path);
  return text;
}

void Output::write_path(std::string_view path, bool null_ended) {
  if (null_ended) {
    (buffer_ += '.') += path;
  } else {
    append_path(buffer_, path);
  }
  buffer_ += null_ended ? '\0' : '\n';
  if (buffer_.size() >= kBufferBytes) flush();
}

void Output::flush() {
  write_all(STDOUT_FILENO, buffer_, "standard output");
  buffer_.clear();
}

}  // namespace sievefs
