#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sievefs {

// The whole of a file or pipe. Throws Error if it cannot be read or is over `limit` bytes.
std::string read_file(const std::string& path, uint64_t limit);

// The same for one that is open.
std::string read_all(int fd, std::string_view name, uint64_t limit);

// Throws Error, with `name` for the destination, unless every byte is written.
void write_all(int fd, std::string_view bytes, std::string_view name);

// For calls that take only a path.
inline std::string path_of_descriptor(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

// What for_each_line() does with a CR that is not part of a line end.
enum class LoneCr { kReject, kKeep };

// Visits each line that is not blank, less its LF or CRLF and the text's BOM. An Error from
// `visit` is thrown again as "NAME:LINE: message".
void for_each_line(std::string_view text, std::string_view name,
                   absl::FunctionRef<void(std::string_view line, size_t number)> visit,
                   LoneCr lone_cr = LoneCr::kReject);

// Whether `text` starts with a UTF-16 BOM, or its first lines have UTF-16 line ends.
bool is_utf16(std::string_view text);

}  // namespace sievefs
