#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

namespace sievefs {

enum class Style { kBold = 1, kRed = 31, kGreen = 32, kCyan = 36 };

// Buffered standard output. Calls throw Error if it cannot be written.
class Output {
 public:
  Output();

  bool is_terminal() const { return is_terminal_; }

  // Plain unless on a terminal, and NO_COLOR is not set.
  std::string styled(Style style, std::string_view text) const;

  void write(std::string_view text);

  // "/" plus a path below SOURCE, as a manifest or a list0 file has it.
  void write_path(std::string_view path, bool null_ended);

  // The same, with no ending and never raw.
  std::string shown_path(std::string_view path) const;

  // Must be the last call.
  void flush();

 private:
  void append_path(std::string& text, std::string_view path) const;

  const bool is_terminal_ = ::isatty(STDOUT_FILENO) != 0;
  const bool has_colour_;
  std::string buffer_;
};

}  // namespace sievefs
