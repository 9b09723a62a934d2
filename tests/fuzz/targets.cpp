#include "targets.h"

#include <fnmatch.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/units.h"
#include "sievefs/base/utf8.h"
#include "sievefs/config/option_list.h"
#include "sievefs/filter/glob.h"
#include "sievefs/filter/ignore_list.h"
#include "sievefs/filter/path_list.h"
#include "sievefs/filter/pattern.h"
#include "sievefs/filter/regex_check.h"
#include "sievefs/plan/history.h"
#include "sievefs/plan/locations.h"
#include "sievefs/plan/manifest.h"

namespace sievefs {
namespace {

// Any input may be refused, but only in one line that is safe to show.
template <FuzzTarget kTarget>
void may_refuse(std::string_view input) try {
  kTarget(input);
} catch (const Error& error) {
  const std::string_view message = error.what();
  require(is_utf8(message) &&
              std::ranges::none_of(message, [](unsigned char byte) { return byte < ' '; }),
          "a message is one printable line");
}

// The first line, and "/" plus the rest.
std::pair<std::string, std::string> pattern_and_path(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  return {std::string(input.substr(0, end)),
          parse_path(input.substr(std::min(end + 1, input.size())))};
}

void fuzz_size(std::string_view input) {
  const uint64_t size = parse_size(input);
  require(parse_size(std::to_string(size)) == size, "a size reads back");
  require(input.find_first_of(",-") == std::string_view::npos, "a size has no comma or sign");
  require(format_size(size).ends_with('B'), "every size can be shown");
}

void fuzz_time(std::string_view input) {
  const TimeLimit limit = parse_time_limit(input);
  const Age* age = std::get_if<Age>(&limit);
  require(age == nullptr || (age->count() >= 0 && *age == parse_age(input)), "an age is past");
  const Timestamp time = age != nullptr ? Timestamp{} - *age : std::get<Timestamp>(limit);
  require(time.nanos < Timestamp::kNanosPerSecond, "nanoseconds are below a second");
}

void fuzz_glob(std::string_view input) {
  const auto [glob, path] = pattern_and_path(input);
  const bool matches = Pattern(glob_to_regex(glob), false).matches(path);
  // libc lacks braces and "**", counts bytes, and has forms of its own inside brackets.
  const bool is_common =
      is_ascii(glob + path) &&
      std::ranges::none_of(std::array<std::string_view, 7>{"{", "**", "/", "[.",
                                                           "[=", "[:", std::string_view("\0", 1)},
                           [&text = glob](auto form) { return text.find(form) != text.npos; });
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool could_be_own_text = name.find_first_of("[\\") != std::string::npos;
  const bool matches_for_libc = ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  const bool has_range = glob.contains('-');  // A backward one is empty to libc.
  require(
      !is_common || matches == matches_for_libc || (matches && (could_be_own_text || has_range)),
      "a glob means what it does to fnmatch");
  const Pattern directories(glob_to_directory_regex(glob), false);
  for (size_t end = path.find('/', 1); matches && end != std::string::npos;
       end = path.find('/', end + 1)) {
    require(directories.matches(path.substr(0, end)),
            "no directory on the way to a match is left unread");
  }
  for (const std::string& part : divide_glob(glob)) {
    require(part.size() <= glob.size(), "a part is no longer");
  }
}

void fuzz_gitignore(std::string_view input) {
  const auto [line, path] = pattern_and_path(input);
  IgnoreList list;
  list.add_file(line, "fuzz");
  const bool matches = list.match(path, true) != nullptr;
  const std::string name = path.substr(path.rfind('/') + 1);
  // What git and libc read alike.
  const bool is_common =
      is_ascii(line + name) && !name.empty() && !line.starts_with('#') && !line.starts_with('!') &&
      (line + name).find_first_of(std::string_view("\0\r /[", 5)) == std::string::npos;
  require(!is_common || matches == (::fnmatch(line.c_str(), name.c_str(), 0) == 0),
          "a line means what it does to fnmatch");
}

void fuzz_path_list(std::string_view input) {
  const PathList list(input, "list", std::vector<std::string>{"/srv"});
  list.each_unmet([&](std::string_view path, size_t /*line*/) {
    require(list.find(std::string(path) + "/below") != 0, "what is below a listed path is listed");
    require(!path.contains("/../"), "no path leaves the source");
  });
}

void fuzz_regex(std::string_view input) {
  const auto [regex, path] = pattern_and_path(input);
  const bool matches = Pattern(regex, false).matches(path);
  require(matches == Pattern("(?:)" + regex, false).matches(path), "shortcuts change nothing");
  require(!matches || static_cast<size_t>(std::ranges::count(path, '/')) <= most_slashes(regex),
          "no match lies deeper than is read");
  try {
    refuse_unmatchable(regex);
  } catch (const UsageError&) {
    require(!matches, "a regex that is refused as unmatchable matches nothing");
    throw;
  }
}

void fuzz_options(std::string_view input) {
  for (const Setting& setting : parse_option_list(input, "-o")) {
    require(!setting.name.empty(), "every setting has a name");
  }
}

std::string manifest_of(const PieceList& pieces) {
  std::string text;
  pieces.for_each([&](const Piece& piece) {
    require(!piece.path.contains("/../") && !piece.path.ends_with("/.."),
            "no path leaves the source");
    require(piece.length <= piece.version.size - piece.offset, "a piece lies within its file");
    append_manifest_row(text, piece);
  });
  return text;
}

void fuzz_manifest(std::string_view input) {
  const std::string clean = manifest_of(parse_manifest(input, "manifest"));
  require(manifest_of(parse_manifest(clean, "manifest")) == clean, "a manifest reads back");
}

void fuzz_ends(std::string_view input) {
  const PieceList pieces =
      parse_manifest("./a\t0\t1\t2\t0.000000000\n./b\t0\t0\t0\t0.000000000", "m");
  require(manifest_of(parse_ends(pieces, input, "ends")) == manifest_of(pieces),
          "ends change no row");
}

void fuzz_history(std::string_view input) {
  const History history = parse_history(input, "history");
  manifest_of(history.pieces);
  const std::string clean = to_text(history);
  require(to_text(parse_history(clean, "history")) == clean, "a history reads back");
}

void fuzz_locations(std::string_view input) {
  constexpr uint64_t kSize = 100;
  const Locations locations(input, "locations", [](const auto& path) { return path.size() < 4; });
  uint64_t covered = 0;
  for (const Locations::Block& block : locations.blocks_of({"/a", 0, kSize, {kSize}})) {
    require(block.offset == covered, "blocks follow one another");
    covered += block.length;
    for (const Locations::Replica& replica : locations.replicas(block.placement)) {
      require(!locations.name(replica.host).empty(), "every host has a name");
    }
  }
  require(covered == kSize, "blocks cover their file");
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets{
      {"size", may_refuse<fuzz_size>},
      {"time", may_refuse<fuzz_time>},
      {"glob", may_refuse<fuzz_glob>},
      {"gitignore", may_refuse<fuzz_gitignore>},
      {"list", may_refuse<fuzz_path_list>},
      {"regex", may_refuse<fuzz_regex>},
      {"options", may_refuse<fuzz_options>},
      {"manifest", may_refuse<fuzz_manifest>},
      {"locations", may_refuse<fuzz_locations>},
      {"ends", may_refuse<fuzz_ends>},
      {"history", may_refuse<fuzz_history>},
      {"codecs", fuzz_codecs},
      {"records", fuzz_records},
      {"opening", fuzz_opening},
  };
  return targets;
}

}  // namespace sievefs
