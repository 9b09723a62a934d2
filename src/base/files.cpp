#include "sievefs/base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/unique_fd.h"
#include "sievefs/base/units.h"
#include "sievefs/base/utf8.h"

namespace sievefs {

std::string read_file(const std::string& path, uint64_t limit) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_errno("read", path);
  return read_all(file.get(), path, limit);
}

std::string read_all(int fd, std::string_view name, uint64_t limit) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) throw_errno("read", name);
  std::string text;
  text.reserve(std::min<uint64_t>(status.st_size, limit));
  std::array<char, 1 << 16> buffer{};
  while (std::max<uint64_t>(status.st_size, text.size()) <= limit) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (count < 0) throw_errno("read", name);
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
  throw Error(EFBIG,
              fmt::format("'{}' is over the limit of {}", printable(name), format_size(limit)));
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count < 0) throw_errno("write", name);
    bytes.remove_prefix(count);
  }
}

bool is_utf16(std::string_view text) {
  using namespace std::string_view_literals;
  constexpr size_t kProbeBytes = 16 << 10;
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
         text.substr(0, kProbeBytes).contains("\0\n\0"sv) ||
         (text.starts_with('\0') && text.ends_with("\0\n"sv));
}

void for_each_line(std::string_view text, std::string_view name,
                   absl::FunctionRef<void(std::string_view, size_t)> visit, LoneCr lone_cr) {
  if (is_utf16(text)) {
    throw Error(EINVAL, printable(name) + ":1: the encoding is UTF-16; save the file as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
    try {
      if (line.contains('\0') || (lone_cr == LoneCr::kReject && line.contains('\r'))) {
        throw Error(EINVAL, "a NUL or a lone CR; save the file as UTF-8 with LF or CRLF line ends");
      }
      visit(line, number);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}:{}: {}", printable(name), number, error.what()));
    }
  }
}

}  // namespace sievefs
