#include "sievefs/config/option_list.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

constexpr auto kForFuse =
    std::to_array<std::string_view>({"allow_other", "allow_root", "auto_unmount", "debug", "fsname",
                                     "max_read", "exec", "noexec", "atime", "noatime"});

// These go to FUSE too.
constexpr auto kForSelinux =
    std::to_array<std::string_view>({"context", "fscontext", "defcontext", "rootcontext"});

// These speak to mount(8) or systemd.
constexpr auto kForMount = std::to_array<std::string_view>(
    {"defaults", "auto",    "noauto",  "nofail",   "_netdev",    "user",
     "nouser",   "users",   "nousers", "owner",    "noowner",    "group",
     "nogroup",  "comment", "helper",  "uhelper",  "shared",     "rshared",
     "slave",    "rslave",  "private", "rprivate", "unbindable", "runbindable"});

// These change nothing on a mount that is always ro,nosuid,nodev, and checks permissions.
constexpr auto kWithoutEffect = std::to_array<std::string_view>({"ro",
                                                                 "rw",
                                                                 "dev",
                                                                 "nodev",
                                                                 "suid",
                                                                 "nosuid",
                                                                 "default_permissions",
                                                                 "subtype",
                                                                 "nonempty",
                                                                 "sync",
                                                                 "async",
                                                                 "dirsync",
                                                                 "relatime",
                                                                 "norelatime",
                                                                 "strictatime",
                                                                 "nostrictatime",
                                                                 "diratime",
                                                                 "nodiratime",
                                                                 "lazytime",
                                                                 "nolazytime",
                                                                 "iversion",
                                                                 "noiversion",
                                                                 "mand",
                                                                 "nomand",
                                                                 "silent",
                                                                 "loud",
                                                                 "symfollow"});

bool is_for_fuse(std::string_view name) {
  return std::ranges::contains(kForFuse, name) || is_selinux_option(name);
}

bool is_ignored(std::string_view item) {
  const std::string_view name = option_name(item);
  if (name != item && find_stored_option(name) != nullptr) return false;  // As in group=stem.
  return std::ranges::contains(kForMount, name) || std::ranges::contains(kWithoutEffect, name) ||
         name.starts_with("x-") || name.starts_with("X-");
}

// Takes one item and its comma off the list.
std::string take_item(std::string_view& list, const std::string& place) {
  std::string item;
  int braces = 0;
  bool quoted = false;
  size_t at = 0;
  for (; at < list.size() && (list[at] != ',' || braces > 0 || quoted); ++at) {
    const char next = list[at];
    if (next == '\\' && at + 1 < list.size()) {
      item += list[at++];
    } else if (next == '"') {
      quoted = !quoted && item.find('=') + 1 == item.size();
    } else if (!quoted) {
      braces = std::max(braces + int{next == '{'} - int{next == '}'}, 0);
    }
    item += list[at];
  }
  if (braces > 0 || quoted) {
    throw UsageError(place + ": " + quote(item) + " leaves a brace or a quote open; close it, or " +
                     "put '\\' before it");
  }
  list.remove_prefix(std::min(at + 1, list.size()));
  return item;
}

// Other escapes stay, for the pattern that they are part of.
std::string unescape_commas(std::string_view item) {
  return absl::StrReplaceAll(std::string(item), {{R"(\\)", R"(\\)"}, {R"(\,)", ","}});
}

std::string unquoted(const std::string& value) {
  const bool is_quoted = value.size() > 1 && value.front() == '"' && value.back() == '"';
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

bool is_generic_option(std::string_view item) {
  return is_for_fuse(option_name(item)) || is_ignored(item) || item == "nosymfollow";
}

bool is_selinux_option(std::string_view name) { return std::ranges::contains(kForSelinux, name); }

std::vector<std::string> split_option_list(std::string_view list, const std::string& place) {
  std::vector<std::string> items;
  while (!list.empty()) items.push_back(take_item(list, place));
  return items;
}

std::vector<Setting> parse_option_list(std::string_view list, const std::string& place) {
  std::vector<Setting> settings;
  for (const std::string& escaped : split_option_list(list, place)) {
    const std::string item = unescape_commas(escaped);
    const std::string name(option_name(item));
    const std::string value = unquoted(item.substr(std::min(name.size() + 1, item.size())));
    const Option* option = find_stored_option(name);
    if (item.empty() || is_ignored(item)) continue;
    if (name == "nosymfollow") {
      // libfuse cannot pass it on, and with no links there is none to follow.
      settings.push_back({find_stored_option("skip-links"), name, "true", place});
      continue;
    }
    if (name == "remount") {
      throw UsageError(place +
                       ": remount: a view keeps its options; unmount it and mount it again");
    }
    if (option != nullptr && !option->is(Option::Directive::kList)) {
      settings.push_back(
          {option, name, option->is_switch() && item == name ? "true" : value, place});
    } else if (is_for_fuse(name)) {
      settings.push_back({nullptr, name, item, place});
    } else if (name.contains('.')) {
      settings.push_back({&option_for(Option::Directive::kDefine), printable(name),
                          fmt::format("{}={}", name, value), place});
    } else {
      std::vector<std::string_view> names = stored_option_names();
      std::erase(names, option_for(Option::Directive::kList).name);
      names.append_range(kForFuse);
      names.append_range(kForSelinux);
      names.append_range(kForMount);
      names.append_range(kWithoutEffect);
      refuse_unknown(place, "option", name, names);
    }
  }
  return settings;
}

}  // namespace sievefs
