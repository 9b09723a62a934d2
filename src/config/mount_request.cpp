#include "sievefs/config/mount_request.h"

#include <absl/strings/str_split.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "sievefs/base/error.h"
#include "sievefs/base/files.h"

namespace sievefs {
namespace {

// The codes of the flags of mount(8) that have no letter, or whose letter does not matter here.
enum Flag { kOperand = 1, kSourceOrTarget = 256, kMerging, kOther };

// Only flags that take a value are listed, since getopt_long passes over unknown ones.
constexpr const char* kShortFlags = "-:o:T:t:O:L:U:N:m::";
constexpr auto kLongFlags = std::to_array<option>({
    {"options", required_argument, nullptr, 'o'},
    {"fstab", required_argument, nullptr, 'T'},
    {"source", required_argument, nullptr, kSourceOrTarget},
    {"target", required_argument, nullptr, kSourceOrTarget},
    {"options-mode", required_argument, nullptr, kMerging},
    {"options-source", required_argument, nullptr, kMerging},
    {"options-source-force", no_argument, nullptr, kMerging},
    {"types", required_argument, nullptr, kOther},
    {"test-opts", required_argument, nullptr, kOther},
    {"namespace", required_argument, nullptr, kOther},
    {"target-prefix", required_argument, nullptr, kOther},
    {},
});

// In fstab, a backslash is special only before three octal digits, as in "\040" for a space.
// getmntent(3) would also halve "\\", which mount(8) does not.
std::string decode_field(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const bool is_escape =
        field.front() == '\\' && field.size() >= 4 && field.find_first_not_of("01234567", 1) >= 4;
    text += is_escape ? static_cast<char>(std::stoi(std::string(field.substr(1, 3)), nullptr, 8))
                      : field.front();
    field.remove_prefix(is_escape ? 4 : 1);
  }
  return text;
}

}  // namespace

MountRequest parse_mount_request(std::vector<std::string> words) {
  std::vector<char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  const int count = static_cast<int>(pointers.size());

  MountRequest request;
  if (const char* fstab = std::getenv("LIBMOUNT_FSTAB")) request.fstab = fstab;
  int operands = 0;
  for (optind = 0;;) {
    const int flag = ::getopt_long(count, pointers.data(), kShortFlags, kLongFlags.data(), nullptr);
    if (flag == -1) break;
    if (flag == 'o') request.options.append(request.options.empty() ? "" : ",").append(optarg);
    if (flag == 'T') request.fstab = optarg;
    if (flag == kMerging) request.merges_options_as_usual = false;
    if (flag == kOperand || flag == kSourceOrTarget) ++operands;
  }
  request.names_source_and_target = operands + (count - optind) >= 2;
  return request;
}

std::vector<FstabEntry> read_fstab(const std::string& path) try {
  constexpr uint64_t kLargestFstab = 16 << 20;
  const std::string text = read_file(path, kLargestFstab);
  std::vector<FstabEntry> entries;
  for (const auto line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (fields.size() < 4 || fields[0].starts_with('#')) continue;
    entries.push_back({decode_field(fields[1]), decode_field(fields[3])});
  }
  return entries;
} catch (const Error&) {
  return {};
}

}  // namespace sievefs
