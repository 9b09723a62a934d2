#include "sievefs/config/hadoop_keys.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <pugixml.hpp>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/files.h"
#include "sievefs/config/option_files.h"
#include "sievefs/config/rules.h"

namespace sievefs {
namespace {

constexpr uint64_t kLargestConf = 16 << 20;

enum Key {
  kName,
  kLargerThan,
  kBlockSize,
  kMaxSize,
  kMinSize,
  kMinPerNode,
  kMinPerRack,
  kRecursive,
  kThreads,
  kIgnoreSubdirectories,
  // The values of the keys from here on may be empty, or contain ${...}.
  kInputFormat,
  kOldApiInputFormat,
  kPathFilter,
  kInputDirectory,
  kMaxLineLength,
  kKeyCount
};

// In the order of Key: today's name, and the old one.
constexpr std::array<std::array<std::string_view, 2>, kKeyCount> kNames{{
    {"filter.name"},
    {"filter.min.size"},
    {"fs.local.block.size"},
    {"mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size"},
    {"mapreduce.input.fileinputformat.split.minsize", "mapred.min.split.size"},
    {"mapreduce.input.fileinputformat.split.minsize.per.node", "mapred.min.split.size.per.node"},
    {"mapreduce.input.fileinputformat.split.minsize.per.rack", "mapred.min.split.size.per.rack"},
    {"mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive"},
    {"mapreduce.input.fileinputformat.list-status.num-threads"},
    {"mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"},
    {"mapreduce.job.inputformat.class", "mapreduce.inputformat.class"},
    {"mapred.input.format.class"},
    {"mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class"},
    {"mapreduce.input.fileinputformat.inputdir", "mapred.input.dir"},
    {"mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength"},
}};

constexpr const char* kTextInputFormat = "org.apache.hadoop.mapreduce.lib.input.TextInputFormat";

// Returns kNone for a class whose splits sievefs does not implement.
HadoopFormat find_format(std::string_view class_name) {
  if (class_name == kTextInputFormat ||
      class_name == "org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat") {
    return HadoopFormat::kFile;
  }
  return class_name == "org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat"
             ? HadoopFormat::kCombine
             : HadoopFormat::kNone;
}

// kKeyCount for a name that is not ours.
Key key_of(std::string_view name) {
  const auto has_name = [&](const auto& names) {
    return !name.empty() && std::ranges::contains(names, name);
  };
  return static_cast<Key>(std::ranges::find_if(kNames, has_name) - kNames.begin());
}

std::string trimmed(std::string text) {
  absl::StripAsciiWhitespace(&text);
  return text;
}

// Hadoop takes a field as an element or as an attribute.
std::string field_of(const pugi::xml_node& property, const char* field) {
  std::string text = property.attribute(field).value();
  for (const pugi::xml_node& part : property.child(field).children()) text += part.value();
  return text;
}

// Other unknown keys in a job's file are harmless, but without this one the records would differ.
void refuse_if_unsupported(const Setting& setting) {
  if (setting.name == "textinputformat.record.delimiter") {
    setting.refuse("it is not supported, as a record always ends at a line end; drop the key");
  }
}

// Hadoop writes every property of mapred-default.xml into a job.xml, and names that file in it.
bool is_from_defaults_file(const pugi::xml_node& property) {
  return std::string_view(property.child_value("source")) == "mapred-default.xml";
}

// These defaults are not the user's choice, so they must neither select a packer nor serialize the
// scan. The value is compared because an edited job.xml still names mapred-default.xml.
bool has_default_value(Key key, std::string_view value) {
  return (key == kMinSize && value == "0") || (key == kThreads && value == "1");
}

// Converts Hadoop's hexadecimal notation to decimal, and removes a leading '+'.
std::string convert_to_decimal(const std::string& value) {
  std::string text = trimmed(value);
  if (text.starts_with('+')) return text.substr(1);
  if (!text.starts_with("0x") && !text.starts_with("0X")) return text;
  uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [parsed_end, error] = std::from_chars(text.data() + 2, end, number, 16);
  return error == std::errc() && parsed_end == end ? std::to_string(number) : text;
}

uint64_t size_in(const Setting* setting) {
  uint64_t size = 0;
  if (setting != nullptr) {
    setting->blame([&] { size = parse_size(convert_to_decimal(setting->value)); });
  }
  return size;
}

bool parse_boolean_key(const Setting* setting) {
  bool value = false;
  if (setting != nullptr) setting->blame([&] { value = parse_switch(setting->value); });
  return value;
}

void warn_ignored_key(const Setting& setting, std::string_view reason, const Settings& settings) {
  if (settings.log_level <= spdlog::level::warn) {
    spdlog::warn("{} is ignored, because {}", setting.describe(), reason);
  }
}

using Keys = std::array<const Setting*, kKeyCount>;

Keys choose_settings(const std::vector<HadoopKey>& given, const Settings& settings) {
  Keys chosen{};
  Keys finals{};
  for (const auto& [setting, origin] : given) {
    if (origin == HadoopKey::Origin::kJobDefault) continue;
    const Key key = key_of(setting.name);
    if (finals[key] == nullptr || origin == HadoopKey::Origin::kDefinition) {
      chosen[key] = &setting;
      if (origin == HadoopKey::Origin::kFinalProperty) finals[key] = &setting;
    } else if (setting.value != finals[key]->value) {
      warn_ignored_key(setting, finals[key]->describe() + " is final", settings);
    }
  }
  return chosen;
}

// Whether `input_directory`, a path or URI in which Hadoop has escaped commas, is `source`.
bool is_same_directory(const std::string& input_directory, const std::string& source) {
  std::string path = absl::StrReplaceAll(input_directory, {{"\\,", ","}, {"\\\\", "\\"}});
  if (path.starts_with("file:/")) path.erase(0, path.find('/'));
  std::error_code ignored;
  return std::filesystem::equivalent(path, source, ignored);
}

bool has_file_predicate(const Keys& keys, const FilterOptions& filter) {
  return keys[kName] != nullptr || keys[kLargerThan] != nullptr || !filter.common.empty() ||
         !filter.pools.empty() || filter.gitignore;
}

// Each of these keys changes a job's input. It is an error unless an option or operand replaces it.
void check_unimplemented_keys(const Keys& keys, const Settings& settings) {
  constexpr uint64_t kUnlimitedLineLength = INT32_MAX;
  if (const Setting* limit = keys[kMaxLineLength];
      limit != nullptr && size_in(limit) < kUnlimitedLineLength) {
    limit->refuse("it is not supported, because sievefs never skips long lines; remove the key");
  }
  if (const Setting* path_filter = keys[kPathFilter]) {
    if (!has_file_predicate(keys, settings.selection.filter)) {
      path_filter->refuse(fmt::format(
          "sievefs cannot run the Java class {}; give the equivalent --glob, --regex or --exclude",
          quote(path_filter->value)));
    }
    warn_ignored_key(*path_filter, "sievefs cannot run Java classes; the given rules replace it",
                     settings);
  }
  if (const Setting* input = keys[kInputDirectory];
      input != nullptr && !settings.operands.empty() &&
      !is_same_directory(input->value, settings.operands.front())) {
    warn_ignored_key(*input, "the input is SOURCE, " + quote(settings.operands.front()), settings);
  }
}

void apply_filter_keys(const Keys& keys, Selection& selection) {
  std::vector<Rule>& rules = selection.filter.common;
  if (keys[kName] != nullptr) rules.push_back(make_rule(Rule::Kind::kRegex, *keys[kName]));
  if (const uint64_t size = size_in(keys[kLargerThan]); size > 0) {
    rules.push_back({Rule::Kind::kMinSize, keys[kLargerThan]->describe(), "", size + 1, {}});
  }
  // Hadoop is not recursive by default, but then fails on a subdirectory unless it may ignore it.
  const Setting* depth_key = keys[kRecursive];
  if (depth_key == nullptr && parse_boolean_key(keys[kIgnoreSubdirectories])) {
    depth_key = keys[kIgnoreSubdirectories];
  }
  if (depth_key != nullptr && !parse_boolean_key(keys[kRecursive])) {
    rules.push_back({Rule::Kind::kMaxDepth, depth_key->describe(), "", 1, {}});
  }
  if (const Setting* threads = keys[kThreads]; threads != nullptr && selection.scan_threads == 0) {
    threads->blame(
        [&] { selection.scan_threads = parse_threads(convert_to_decimal(threads->value)); });
  }
}

// `has_job_defaults` is true if Hadoop itself wrote one of the files.
HadoopFormat select_format(const Keys& keys, bool has_job_defaults, const Settings& settings) {
  const HadoopFormat requested_format = settings.plan.hadoop.format;
  const Setting* input_format =
      keys[keys[kInputFormat] != nullptr ? kInputFormat : kOldApiInputFormat];
  if (input_format != nullptr) {
    const HadoopFormat format = find_format(trimmed(input_format->value));
    if (requested_format != HadoopFormat::kNone && requested_format != format) {
      warn_ignored_key(*input_format, "--hadoop selects the packer", settings);
    } else if (format == HadoopFormat::kNone) {
      input_format->refuse(fmt::format(
          "the input format {} is not implemented; give --hadoop file or --hadoop combine to split "
          "as org.apache.hadoop.mapreduce.lib.input's TextInputFormat or CombineTextInputFormat",
          quote(input_format->value)));
    } else {
      return format;
    }
  }
  if (requested_format != HadoopFormat::kNone) return requested_format;
  // A job that names no class uses TextInputFormat, whatever its split sizes are.
  if (has_job_defaults && keys[kInputDirectory] != nullptr) return HadoopFormat::kFile;
  for (const Key key : {kMaxSize, kMinSize, kMinPerNode, kMinPerRack}) {
    if (keys[key] != nullptr) return HadoopFormat::kCombine;
  }
  return has_job_defaults ? HadoopFormat::kFile : HadoopFormat::kNone;
}

void apply_split_keys(const Keys& keys, HadoopOptions& hadoop) {
  if (keys[kMaxSize] != nullptr) hadoop.max_size = size_in(keys[kMaxSize]);
  hadoop.min_size = size_in(keys[kMinSize]);
  hadoop.min_per_node = size_in(keys[kMinPerNode]);
  hadoop.min_per_rack = size_in(keys[kMinPerRack]);
  if (keys[kBlockSize] != nullptr) hadoop.block_size = size_in(keys[kBlockSize]);
  if (hadoop.block_size == 0) keys[kBlockSize]->refuse("it must be above 0");

  if (hadoop.format != HadoopFormat::kCombine) return;
  for (const auto& [lower, upper] :
       {std::pair{kMinPerNode, kMaxSize}, {kMinPerRack, kMaxSize}, {kMinPerNode, kMinPerRack}}) {
    if (size_in(keys[upper]) != 0 && size_in(keys[lower]) > size_in(keys[upper])) {
      keys[lower]->refuse("it cannot be larger than " + keys[upper]->describe());
    }
  }
}

}  // namespace

HadoopKey parse_definition(const Setting& definition) {
  const size_t equals = definition.value.find('=');
  const std::string name = trimmed(definition.value.substr(0, equals));
  refuse_if_unsupported({nullptr, name, "", definition.place});
  if (key_of(name) == kKeyCount) {
    std::vector<std::string_view> names;
    for (const auto& [current, old] : kNames) names.insert(names.end(), {current, old});
    std::erase(names, "");
    refuse_unknown(definition.place, "Hadoop key", name, names);
  }
  if (equals == std::string::npos || equals + 1 == definition.value.size()) {
    definition.refuse(fmt::format("it has no value; write {}=VALUE", name));
  }
  return {{nullptr, name, definition.value.substr(equals + 1), definition.place},
          HadoopKey::Origin::kDefinition};
}

std::vector<HadoopKey> read_conf_file(const std::string& path) {
  const std::string text = read_option_file(path, kLargestConf);
  size_t counted = 0;
  size_t line = 1;
  const auto place_at = [&](ptrdiff_t offset) {
    for (; counted < std::min<size_t>(offset, text.size()); ++counted) {
      line += text[counted] == '\n' ? 1 : 0;
    }
    return fmt::format("{}:{}", printable(path), line);
  };

  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(text.data(), text.size()); !parsed) {
    throw UsageError(
        fmt::format("{}: it is not XML: {}", place_at(parsed.offset), parsed.description()));
  }
  std::vector<HadoopKey> keys;
  bool has_job_defaults = false;
  for (const pugi::xml_node& root : document.children()) {
    if (std::string_view(root.name()) != "configuration") {
      throw UsageError(place_at(root.offset_debug()) + ": the top element must be <configuration>");
    }
    for (const pugi::xml_node& property : root.children()) {
      if (property.type() != pugi::node_element) continue;
      const Setting setting{nullptr, trimmed(field_of(property, "name")),
                            trimmed(field_of(property, "value")),
                            place_at(property.offset_debug())};
      if (std::string_view(property.name()) != "property") {
        throw UsageError(fmt::format("{}: <{}> is not read; give each file its own --conf",
                                     setting.place, printable(property.name())));
      }
      refuse_if_unsupported(setting);
      const Key key = key_of(setting.name);
      if (is_from_defaults_file(property)) {
        has_job_defaults = true;
        if (has_default_value(key, setting.value)) continue;
      }
      if (key == kKeyCount || (key >= kInputFormat && setting.value.empty())) continue;
      if (setting.value.empty()) setting.refuse("it has no <value>; give one or drop the property");
      // Hadoop takes exactly this word, in this letter case and with no space around it.
      const bool is_final = field_of(property, "final") == "true";
      keys.push_back(
          {setting, is_final ? HadoopKey::Origin::kFinalProperty : HadoopKey::Origin::kProperty});
    }
  }
  if (has_job_defaults) {
    keys.push_back({{nullptr, std::string(kNames[kInputFormat][0]), kTextInputFormat, path},
                    HadoopKey::Origin::kJobDefault});
  }
  return keys;
}

void apply_hadoop_keys(const std::vector<HadoopKey>& keys, Settings& settings) {
  const Keys chosen = choose_settings(keys, settings);
  for (const Setting* setting : std::span(chosen).first(kInputFormat)) {
    if (setting != nullptr && setting->value.contains("${")) {
      setting->refuse("${...} is not expanded; write the value out");
    }
  }
  const bool has_job_defaults =
      std::ranges::contains(keys, HadoopKey::Origin::kJobDefault, &HadoopKey::origin);
  settings.plan.hadoop.format = select_format(chosen, has_job_defaults, settings);
  check_unimplemented_keys(chosen, settings);
  apply_filter_keys(chosen, settings.selection);
  apply_split_keys(chosen, settings.plan.hadoop);
}

}  // namespace sievefs
