#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sievefs {

// A failure at run time. A command exits 1 with the message; a mount answers with the code.
// Messages are one line, and any file name in them has been through printable().
class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  // An errno value.
  int code() const { return code_; }

 private:
  int code_;
};

// Bad usage or configuration: a command exits 2.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message);
};

// The system's words for an errno value.
std::string describe_errno(int code);

// Throws "cannot ACTION 'PATH': REASON", with errno as the code.
[[noreturn]] void throw_errno(std::string_view action, std::string_view path);

}  // namespace sievefs
