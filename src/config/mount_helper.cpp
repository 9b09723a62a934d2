#include "sievefs/config/mount_helper.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/config/mount_request.h"
#include "sievefs/config/option_list.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;

// What the processes above this one tell about who started it.
struct Ancestry {
  std::optional<MountRequest> mount;
  bool is_hidden = false;  // /proc withholds an ancestor, as it does under hidepid.
};

std::string read_process_file(const std::string& process, std::string_view name) {
  constexpr uint64_t kLargestCommandLine = 16 << 20;
  return read_file(fmt::format("/proc/{}/{}", process, name), kLargestCommandLine);
}

Ancestry inspect_ancestors() try {
  // The shell that mount.fuse3 runs may stand between us and mount(8), and so may a wrapper script.
  constexpr int kGenerations = 3;
  static const RE2 parent_field("\nPPid:\t([1-9][0-9]*)");
  std::string process = "self";
  for (int generation = 0; generation < kGenerations; ++generation) {
    if (!RE2::PartialMatch(read_process_file(process, "status"), parent_field, &process)) break;
    if (read_process_file(process, "comm") != "mount\n") continue;
    std::vector<std::string> words = absl::StrSplit(read_process_file(process, "cmdline"), '\0');
    words.pop_back();  // A NUL ends the last word too.
    if (!words.empty()) return {parse_mount_request(std::move(words)), false};
  }
  return {};
} catch (const Error&) {
  return {std::nullopt, true};
}

// The text between each two commas, as mount.fuse3 divides a list. Quotes are dropped, because
// mount(8) may drop them too.
std::set<std::string> pieces_of(std::string list) {
  std::erase(list, '"');
  return absl::StrSplit(list, ',', absl::SkipEmpty());
}

// On the way, pieces are lost and generic options are added, but no other piece is ever added.
bool could_become(const std::string& written, const std::string& received) {
  const std::set<std::string> known = pieces_of(written);
  return std::ranges::all_of(pieces_of(received), [&](const std::string& piece) {
    return known.contains(piece) || is_generic_option(piece);
  });
}

bool is_same_place(const std::string& one, const std::string& other) {
  // Text comes first, because a dead mountpoint cannot be examined.
  std::error_code ignored;
  return (fs::path(one) / "").lexically_normal() == (fs::path(other) / "").lexically_normal() ||
         fs::equivalent(one, other, ignored);
}

std::optional<std::string> find_written_list(const MountRequest& request,
                                             const std::string& mountpoint,
                                             const std::string& received) {
  if (!request.merges_options_as_usual) return std::nullopt;
  if (request.names_source_and_target && could_become(request.options, received)) {
    // The rules did not come from fstab, even if it has a line for this mountpoint. Without -o
    // there is then nothing to restore.
    return request.options.empty() ? std::nullopt : std::optional(request.options);
  }
  std::set<std::string> lists;
  for (const FstabEntry& entry : read_fstab(request.fstab)) {
    const std::string list = entry.options + (request.options.empty() ? "" : ",") + request.options;
    if (could_become(list, received) && is_same_place(entry.target, mountpoint)) lists.insert(list);
  }
  if (lists.size() != 1) return std::nullopt;
  return *lists.begin();
}

// The list as written, with what mount(8) and mount.fuse3 rightly make of their own options.
std::string apply_mount_conventions(const std::string& written, const std::string& received) {
  const std::set<std::string> arrived = pieces_of(received);
  std::vector<std::string> items;
  for (const std::string& item : split_option_list(written, "-o")) {
    const std::string_view name = option_name(item);
    if (name == "setuid" || name == "drop_privileges") continue;  // These are done already.
    if (item == "user" || item == "users") items.emplace_back("noexec");
    // Without SELinux, mount(8) drops its options, which the kernel would refuse.
    const auto has_name = [&](const std::string& piece) { return option_name(piece) == name; };
    if (is_selinux_option(name) && std::ranges::none_of(arrived, has_name)) continue;
    items.push_back(item);
  }
  return absl::StrJoin(items, ",");
}

// mount(8) puts "ro" or "rw" first, and mount.fuse3 adds "dev" and "suid" unless they are denied.
bool has_marks_of_mount(const std::string& list) {
  const std::set<std::string> pieces = pieces_of(list);
  return (list.starts_with("ro,") || list.starts_with("rw,")) &&
         (pieces.contains("dev") || pieces.contains("nodev")) &&
         (pieces.contains("suid") || pieces.contains("nosuid"));
}

void refuse_if_fragile(const std::string& received) {
  constexpr std::string_view kAdvice =
      "mount(8) may have changed these rules, and they cannot be read as written; put them in a "
      "file and give config=FILE";
  std::vector<std::string> items;
  try {
    items = split_option_list(received, "-o");
  } catch (const UsageError&) {
    throw UsageError(fmt::format("-o: a brace or a quote is open: {}", kAdvice));
  }
  for (const std::string& item : items) {
    const std::string_view name = option_name(item);
    const bool holds_comma = item.contains(',') && !is_generic_option(item);
    if (holds_comma || name == option_for(Option::Directive::kPool).name) {
      throw UsageError(fmt::format("-o: {}: {}", quote(item), kAdvice));
    }
  }
}

}  // namespace

void restore_mount_options(std::vector<std::string>& words) {
  const size_t count = words.size();
  if (count < 4 || words[count - 2] != "-o") return;
  const std::string& mountpoint = words[count - 3];
  std::string& list = words.back();

  const Ancestry ancestry = inspect_ancestors();
  if (ancestry.mount) {
    if (const auto written = find_written_list(*ancestry.mount, mountpoint, list)) {
      list = apply_mount_conventions(*written, list);
      return;
    }
  }
  // Nobody would type this ending, which has no effect. It shows that mount.fuse3 was run, even if
  // by some other program than mount(8).
  const bool came_through_helper = list.ends_with(",dev,suid");
  if (ancestry.mount || came_through_helper || (ancestry.is_hidden && has_marks_of_mount(list))) {
    refuse_if_fragile(list);
  }
}

}  // namespace sievefs
