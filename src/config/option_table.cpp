#include "sievefs/config/option_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <ranges>
#include <stdexcept>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"

namespace sievefs {
namespace {

using Kind = Rule::Kind;
using Directive = Option::Directive;
using Repeats = OptionTraits::Repeats;
using Sizing = OptionTraits::Sizing;
using Value = const std::string&;

constexpr OptionTraits kInclude{.repeats = Repeats::kAlternatives, .is_pool_test = true};
constexpr OptionTraits kExclude{.repeats = Repeats::kAddUp, .is_pool_test = true};
constexpr OptionTraits kLimit{.is_pool_test = true};
constexpr OptionTraits kCap{.sizing = Sizing::kByCap};
constexpr OptionTraits kCount{.sizing = Sizing::kByCount};
constexpr OptionTraits kSuitsHadoop{.suits_hadoop = true};
constexpr OptionTraits kNamesFile{.names_file = true};
constexpr OptionTraits kQuestion{.is_question = true};

uint64_t above_zero(uint64_t number) {
  if (number == 0) throw UsageError("it must be above 0");
  return number;
}

size_t parse_choice(Value value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) {
    throw UsageError(quote(value) + " is not one of " + absl::StrJoin(choices, ", "));
  }
  return found - choices.begin();
}

spdlog::level::level_enum parse_log_level(Value value) {
  const size_t choice = parse_choice(value, {"debug", "info", "warn", "error"});
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + choice);
}

void check_room_for_lines(const Packing& pool) {
  if (pool.cut_lines && pool.splits == 0 && pool.file_cost >= pool.split_size) {
    throw UsageError("it leaves no room for lines; make it smaller than --split-size");
  }
}

void check_free_count(const Packing& pool) {
  if (pool.stable && pool.splits != 0) {
    throw UsageError(
        "it conflicts with --splits, whose even shares depend on every file; give --split-size");
  }
}

// Accepts one ASCII character, as itself or as a C escape sequence, or the word "tab".
std::string parse_dialect_character(Value value) {
  std::string character = value == "tab" ? "\t" : value;
  if (character.size() > 1 && !absl::CUnescape(value, &character)) character = value;
  if (character.size() != 1 || !absl::ascii_isascii(character[0]) ||
      character.find_first_of(std::string_view("\0\r\n", 3)) == 0) {
    throw UsageError(quote(value) +
                     R"( is not one ASCII character other than NUL, CR and LF; give one such as )"
                     R"(';', 'tab' or '\x01')");
  }
  return character;
}

std::string parse_optional_dialect_character(Value value) {
  return value == "none" ? value : parse_dialect_character(value);
}

void check_dialect(const Packing& pool) {
  const RecordOptions& records = pool.records;
  if (records.format != RecordFormat::kByName && records.format != RecordFormat::kCsv) {
    throw UsageError("it describes a table, which conflicts with --records " +
                     std::string(records.format_name()) + "; drop one");
  }
  const std::string& delimiter = records.delimiter;
  if (!delimiter.empty() && (delimiter == records.escape ||
                             delimiter == (records.quote.empty() ? "\"" : records.quote))) {
    throw UsageError("the delimiter " + quote(delimiter) +
                     " is also the quote or the escape character; they must differ");
  }
}

constexpr OptionTraits kDialect{.check_packing = check_dialect};

std::string parse_record_start(Value value) {
  const RE2 regex(value, RE2::Quiet);
  if (!regex.ok()) {
    throw UsageError(quote(value) +
                     " is not a regex: " + printable(regex.error(), Backslashes::kKeep));
  }
  return value;
}

void check_record_start(const Packing& pool) {
  const RecordOptions& records = pool.records;
  if (records.has_dialect()) {
    throw UsageError(
        "it groups lines, which conflicts with --delimiter, --quote and --escape; drop one");
  }
  if (records.format != RecordFormat::kByName && records.format != RecordFormat::kLines) {
    throw UsageError("it groups lines, which conflicts with --records " +
                     std::string(records.format_name()) + "; drop one");
  }
}

std::vector<Option> test_options() {
  return {
      {"regex", 0, "RE", "accept paths that match RE whole, leading '/' included", Kind::kRegex,
       kInclude},
      {"glob", 0, "G", "accept names that match G; with a '/', paths", Kind::kGlob, kInclude},
      {"exclude-regex", 0, "RE", "reject files and subtrees that match RE", Kind::kExcludeRegex,
       kExclude},
      {"exclude", 0, "G", "reject files and subtrees that match G", Kind::kExcludeGlob, kExclude},
      {"exclude-from", 0, "FILE", "reject what FILE's patterns do, in gitignore's syntax",
       Kind::kExcludeFrom,
       OptionTraits{.repeats = Repeats::kAddUp, .is_pool_test = true, .names_file = true}},
      {"files-from", 0, "FILE", "accept the files and subtrees that FILE lists; '-' is stdin",
       Kind::kFilesFrom,
       OptionTraits{
           .repeats = Repeats::kOwnAlternatives, .is_pool_test = true, .names_file = true}},
      {"min-size", 0, "S", "accept files of at least S: 2500, 1K, 1.5G, 10MB", Kind::kMinSize,
       kLimit},
      {"max-size", 0, "S", "accept files of at most S", Kind::kMaxSize, kLimit},
      {"newer", 0, "T", "accept files modified at or after T: 2026-01-31, 7d", Kind::kNewer,
       kLimit},
      {"older", 0, "T", "accept files modified before T", Kind::kOlder, kLimit},
      {"sample", 0, "SHARE", "accept this share of the groups or files, for good: 5%",
       Kind::kSample, kLimit},
      {"pool", 0, "NAME", "start a pool; the tests that follow are its own", Directive::kPool},
      {"or", 0, "", "start another filter in the same pool", Directive::kOr},
  };
}

std::vector<Option> selection_options() {
  return {
      {"keep-unpooled", 0, "", "gather files that no pool accepts in the pool 'rest'",
       +[](Settings& all, Value on) { all.selection.filter.keep_unpooled = parse_switch(on); }},
      {"ignore-case", 0, "", "match all patterns in any letter case",
       +[](Settings& all, Value on) { all.selection.filter.ignore_case = parse_switch(on); }},
      {"max-depth", 0, "N", "go at most N deep; 1 is SOURCE's own files", Kind::kMaxDepth},
      {"skip-hidden", 0, "", "reject names that start with '.'", Kind::kHiddenPrefixes},
      {"gitignore", 0, "", "reject what git would ignore, and .git",
       +[](Settings& all, Value on) { all.selection.filter.gitignore = parse_switch(on); }},
      {"exclude-if-present", 0, "NAME", "reject each directory that holds NAME", Kind::kMarker,
       OptionTraits{.repeats = Repeats::kAddUp}},
      {"keep-empty-dirs", 0, "", "also show directories that the rules have emptied",
       +[](Settings& all, Value on) { all.selection.filter.keep_empty_dirs = parse_switch(on); }},
      {"follow", 'L', "", "show each symlink as a copy of its target",
       +[](Settings& all, Value on) { all.selection.follow_links = parse_switch(on); }},
      {"skip-links", 0, "", "show no symlinks; with --follow, pass over those that dangle",
       +[](Settings& all, Value on) { all.selection.filter.skip_links = parse_switch(on); }},
      {"scan-threads", 0, "N", "scan with N threads",
       +[](Settings& all, Value count) { all.selection.scan_threads = parse_threads(count); }},
  };
}

std::vector<Option> packing_options() {
  return {
      {"split-size", 0, "S", "put at most S in a split (default 128M)",
       +[](Packing& pool, Value size) { pool.split_size = above_zero(parse_size(size)); }, kCap},
      {"split-files", 0, "N", "put at most N files in a split",
       +[](Packing& pool, Value count) { pool.split_files = above_zero(parse_count(count)); },
       kCap},
      {"splits", 0, "N", "make N even splits of each pool, or partition, instead",
       +[](Packing& pool, Value count) { pool.splits = above_zero(parse_count(count)); }, kCount},
      {"file-cost", 0, "S", "count each file as S larger than it is",
       +[](Packing& pool, Value size) { pool.file_cost = parse_size(size); },
       OptionTraits{.check_packing = check_room_for_lines}},
      {"cut", 0, "WHERE", "cut files between records: 'lines'; or not: 'none' (default)",
       +[](Packing& pool, Value at) { pool.cut_lines = parse_choice(at, {"lines", "none"}) == 0; }},
      {"header", 0, "", "give the files' common first record once, at the top",
       +[](Packing& pool, Value on) {
         pool.records.header = parse_switch(on);
         if (!pool.records.header) pool.records.header_lines = 0;
       },
       kSuitsHadoop},
      {"header-lines", 0, "N", "the same for their first N lines",
       +[](Packing& pool, Value count) {
         pool.records.header_lines = above_zero(parse_count(count));
         pool.records.header = true;
       },
       kSuitsHadoop},
      {"records", 0, "KIND", "read csv, fastq, fasta, sam, vcf or lines (default: auto)",
       +[](Packing& pool, Value format) {
         pool.records.format = static_cast<RecordFormat>(
             parse_choice(format, {kRecordFormatNames.begin(), kRecordFormatNames.end()}));
       }},
      {"delimiter", 0, "C", "read tables whose fields end at C: ';', 'tab', '\\x01'",
       +[](Packing& pool, Value character) {
         pool.records.delimiter = parse_dialect_character(character);
       },
       kDialect},
      {"quote", 0, "C", "read tables that quote fields with C, or 'none'",
       +[](Packing& pool, Value character) {
         pool.records.quote = parse_optional_dialect_character(character);
       },
       kDialect},
      {"escape", 0, "C", "read tables in which C escapes the next byte, or 'none'",
       +[](Packing& pool, Value character) {
         pool.records.escape = parse_optional_dialect_character(character);
       },
       kDialect},
      {"record-start", 0, "RE", "start a record only at lines that begin with a match of RE",
       +[](Packing& pool, Value regex) { pool.records.record_start = parse_record_start(regex); },
       OptionTraits{.check_packing = check_record_start}},
      {"append-only", 0, "", "promise that files only grow, and plan their whole records",
       +[](Packing& pool, Value on) { pool.records.append_only = parse_switch(on); }},
      {"hadoop", 0, "FORMAT", "pack exactly as Hadoop's 'combine' or 'file' format does",
       +[](Settings& all, Value format) {
         const bool combines = parse_choice(format, {"combine", "file"}) == 0;
         all.plan.hadoop.format = combines ? HadoopFormat::kCombine : HadoopFormat::kFile;
       }},
      {"locations", 0, "FILE", "read the hosts of each block, for --hadoop",
       +[](Settings& all, Value file) { all.plan.hadoop.locations_file = file; }, kNamesFile},
  };
}

std::vector<Option> shard_options() {
  return {
      {"group", 0, "KEY", "keep files together by 'stem', 'dir' or a regex's captures",
       +[](Packing& pool, Value key) { pool.group = PathKey(key, pool.ignore_case); }},
      {"partition", 0, "KEY", "never mix files of different KEYs in a split",
       +[](Packing& pool, Value key) { pool.partition = PathKey(key, pool.ignore_case); }},
      {"shuffle", 0, "SEED", "order the groups or files at random, by this number",
       +[](Packing& pool, Value seed) {
         pool.shuffle = seed == "none" ? std::nullopt : std::optional(parse_count(seed));
       }},
      {"stable", 0, "", "let a changed file alter only about one split",
       +[](Packing& pool, Value on) { pool.stable = parse_switch(on); },
       OptionTraits{.check_packing = check_free_count}},
      {"since", 0, "DIR", "leave out what the plan in DIR, or one before it, has held",
       +[](Packing& pool, Value directory) { pool.since = directory; }, kNamesFile},
  };
}

std::vector<Option> mount_options() {
  return {
      {"foreground", 'f', "", "stay in the foreground, and log to stderr",
       +[](Settings& all, Value on) { all.mount.foreground = parse_switch(on); }},
      {"immutable", 0, "", "promise that SOURCE will not change, for the fastest reads",
       +[](Settings& all, Value on) { all.mount.immutable = parse_switch(on); }},
      {"rescan", 0, "AGE", "look this often for changes that raise no event",
       +[](Settings& all, Value age) {
         all.mount.rescan = Age(above_zero(parse_age(age).count()));
       }},
      {"splits-dir", 0, "NAME", "call the splits directory NAME (default .splits)",
       +[](Settings& all, Value name) { all.mount.splits_dir = parse_name(name); }},
      {"list-splits-dir", 0, "", "show the splits directory in the root's listing",
       +[](Settings& all, Value on) { all.mount.list_splits_dir = parse_switch(on); }},
  };
}

std::vector<OptionGroup> make_table() {
  using enum Command;
  const std::vector scanning{kMount, kLs, kExplain, kPlan, kExec};
  const std::vector every{kMount, kLs, kExplain, kPlan, kCat, kStatus, kSync, kReload, kExec};
  return {
      {"Tests", scanning, true, test_options()},
      {"Selection", scanning, true, selection_options()},
      {"Splits", scanning, true, packing_options()},
      {"Shards", scanning, true, shard_options()},
      {"Mount", {kMount, kExec}, true, mount_options()},
      {"Other spellings",
       scanning,
       true,
       {{"config", 0, "FILE", "read options from a TOML file; flags override it",
         Directive::kConfig, kNamesFile},
        {"options", 'o', "LIST", "give options as in fstab: min-size=1K,allow_other",
         Directive::kList},
        {"conf", 0, "FILE", "read Hadoop's keys from an XML file", Directive::kConf, kNamesFile},
        {"define", 'D', "KEY=VALUE", "set one of Hadoop's keys", Directive::kDefine}}},
      {"Output",
       {kCat},
       false,
       {{"paths", 0, "", "print the files' paths instead of their records",
         +[](Settings& all, Value on) { all.paths = parse_switch(on); }},
        {"tar", 0, "", "print the files, whole, as one tar archive",
         +[](Settings& all, Value on) { all.tar = parse_switch(on); }},
        {"with-filename", 'H', "", "put its file's path and a tab before each record",
         +[](Settings& all, Value on) { all.with_filename = parse_switch(on); }},
        {"source", 0, "DIR", "find the files in DIR, not where they were planned",
         +[](Settings& all, Value directory) { all.selection.source = directory; }}}},
      {"Output",
       {kLs, kCat},
       false,
       {{"null", '0', "", "print paths raw, each ended by a NUL",
         +[](Settings& all, Value on) { all.null_ended = parse_switch(on); }}}},
      {"Output",
       {kPlan, kStatus},
       false,
       {{"json", 0, "", "print JSON",
         +[](Settings& all, Value on) { all.json = parse_switch(on); }}}},
      {"Output",
       {kPlan},
       false,
       {{"output", 0, "DIR", "write the plan to DIR, which must be new or empty",
         +[](Settings& all, Value directory) { all.output = directory; }}}},
      {"General",
       every,
       true,
       {{"log-level", 0, "LEVEL", "say more or less: debug, info (default), warn or error",
         +[](Settings& all, Value level) { all.log_level = parse_log_level(level); }}}},
      {"General",
       every,
       false,
       {{"help", 'h', "", "print this help",
         +[](Settings& all, Value on) { all.help = parse_switch(on); }, kQuestion},
        {"version", 'V', "", "print the version",
         +[](Settings& all, Value on) { all.version = parse_switch(on); }, kQuestion}}},
  };
}

}  // namespace

const std::vector<OptionGroup>& option_table() {
  static const std::vector<OptionGroup> table = make_table();
  return table;
}

const Option* find_stored_option(std::string_view name) {
  for (const OptionGroup& group : option_table()) {
    const auto found = std::ranges::find(group.options, name, &Option::name);
    if (group.is_stored && found != group.options.end()) return &*found;
  }
  return nullptr;
}

std::vector<std::string_view> stored_option_names() {
  std::vector<std::string_view> names;
  for (const OptionGroup& group : option_table()) {
    if (!group.is_stored) continue;
    names.append_range(group.options | std::views::transform(&Option::name));
  }
  return names;
}

const Option& option_for(Directive directive) {
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      if (option.is(directive)) return option;
    }
  }
  throw std::logic_error("the option table lacks a directive");
}

std::string parse_name(const std::string& value) {
  if (value == "." || value == ".." || value.contains('/') || value.size() > NAME_MAX) {
    throw UsageError(quote(value) + " is not a file name; give one name, with no '/'");
  }
  return value;
}

bool parse_switch(const std::string& value) {
  bool on = false;
  if (!absl::SimpleAtob(value, &on)) throw UsageError(quote(value) + " is not true or false");
  return on;
}

unsigned parse_threads(const std::string& value) {
  constexpr uint64_t kMostThreads = 256;
  return std::min(above_zero(parse_count(value)), kMostThreads);
}

}  // namespace sievefs
