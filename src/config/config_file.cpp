#include "sievefs/config/config_file.h"

#include <fmt/core.h>
#include <re2/re2.h>
#include <toml++/toml.h>

#include <filesystem>
#include <sstream>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/config/option_files.h"

namespace sievefs {
namespace {

constexpr uint64_t kLargestConfig = 1 << 20;

using Directive = Option::Directive;
using Repeats = OptionTraits::Repeats;

class ConfigReader {
 public:
  explicit ConfigReader(std::string path) : path_(std::move(path)) {}

  Layer read() {
    const toml::table root = parse();
    for (const auto& [key, node] : root) {
      if (key == "pool") continue;
      for (const Setting& setting : settings_of(key, node)) layer_.add(setting);
    }
    for (const toml::table* pool : tables_in(root.get("pool"), "pool")) read_pool(*pool);
    if (!layer_.config_files.empty()) {
      layer_.config_files.front().refuse("one config file cannot read another; repeat --config");
    }
    return std::move(layer_);
  }

 private:
  std::string place_of(const toml::source_region& region) const {
    return fmt::format("{}:{}", printable(path_), region.begin.line);
  }

  [[noreturn]] void refuse(const toml::source_region& region, std::string_view problem) const {
    throw UsageError(fmt::format("{}: {}", place_of(region), problem));
  }

  toml::table parse() const {
    // toml++ would overflow the stack.
    static const RE2 deep_key(R"((?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){50})");
    const std::string text = read_option_file(path_, kLargestConfig);
    if (RE2::PartialMatch(text, deep_key)) {
      throw UsageError(printable(path_) + ": a key has over 50 parts; none of ours has over 2");
    }
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      std::string problem = printable(error.description(), Backslashes::kKeep);
      if (problem.contains("escape sequence")) {
        problem += "; write a pattern in single quotes";
      }
      refuse(error.source(), problem);
    }
  }

  static std::vector<const toml::node*> elements_of(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> elements;
    for (const toml::node& element : *node.as_array()) elements.push_back(&element);
    return elements;
  }

  std::vector<const toml::table*> tables_in(const toml::node* node, std::string_view name) const {
    std::vector<const toml::table*> tables;
    if (node == nullptr) return tables;
    for (const toml::node* element : elements_of(*node)) {
      if (!element->is_table()) {
        refuse(element->source(), fmt::format("write this as [[{}]]", name));
      }
      tables.push_back(element->as_table());
    }
    return tables;
  }

  std::string text_of(const toml::node& node, const Option& option) const {
    const bool is_scalar =
        node.is_string() || node.is_integer() || node.is_date() || node.is_date_time();
    if (option.is_switch() ? !node.is_boolean() : !is_scalar) {
      refuse(node.source(),
             fmt::format("{} takes {}", option.name,
                         option.is_switch() ? "true or false" : "a value in quotes"));
    }
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (!node.is_string()) return (std::ostringstream() << toml::node_view(node)).str();
    const std::string& text = node.as_string()->get();
    if (!option.traits.names_file || text.empty() || text == "-") return text;
    return std::filesystem::path(path_).parent_path() / text;
  }

  SettingList settings_of(const toml::key& key, const toml::node& node) const {
    const Option* option = find_stored_option(key.str());
    if (option == nullptr || option->is(Directive::kOr) || option->is(Directive::kPool)) {
      std::vector<std::string_view> names = stored_option_names();
      std::erase(names, option_for(Directive::kOr).name);
      std::erase(names, key.str());
      names.insert(names.end(), {"name", "pool.filter"});
      refuse_unknown(place_of(key.source()), "key", key.str(), names);
    }
    if (node.is_array() && option->traits.repeats == Repeats::kLastStands &&
        option->as<Directive>() == nullptr) {
      refuse(key.source(), fmt::format("{} takes one value, not a list", option->name));
    }
    SettingList settings;
    for (const toml::node* element : elements_of(node)) {
      settings.push_back({option, std::string(option->name), text_of(*element, *option),
                          place_of(element->source())});
    }
    // With no include pattern at all, every file would be accepted.
    if (settings.empty() && (option->traits.repeats == Repeats::kAlternatives ||
                             option->traits.repeats == Repeats::kOwnAlternatives)) {
      refuse(key.source(), "an empty list matches no file; add a pattern or drop the key");
    }
    return settings;
  }

  void add_test(const Setting& setting) {
    if (setting.option->as<Option::SetPacking>() != nullptr) {
      setting.refuse("it is no test; move it above [[pool.filter]]");
    }
    if (!setting.option->traits.is_pool_test) {
      setting.refuse("it applies to the whole; move it above the first [[pool]]");
    }
    layer_.add(setting);
  }

  void read_pool(const toml::table& pool) {
    const toml::node* name = pool.get("name");
    const Option* option = &option_for(Directive::kPool);
    for (const auto& [key, node] : pool) {
      if (key != "name" && key != "filter") settings_of(key, node);  // A misspelled "name" first.
    }
    if (name == nullptr) refuse(pool.source(), "this pool has no name; add name = \"...\"");
    layer_.add({option, "pool", text_of(*name, *option), place_of(name->source())});

    const auto filters = tables_in(pool.get("filter"), "pool.filter");
    for (const auto& [key, node] : pool) {
      if (key == "name" || key == "filter") continue;
      for (const Setting& setting : settings_of(key, node)) {
        if (setting.option->as<Option::SetPacking>() != nullptr) {
          layer_.pools.back().packing.push_back(setting);
        } else if (setting.option->traits.is_pool_test && !filters.empty()) {
          setting.refuse("this pool has filters; move it into a [[pool.filter]]");
        } else {
          add_test(setting);
        }
      }
    }
    for (const toml::table* filter : filters) {
      if (filter != filters.front()) layer_.pools.back().filters.emplace_back();
      for (const auto& [key, node] : *filter) {
        for (const Setting& setting : settings_of(key, node)) add_test(setting);
      }
    }
  }

  const std::string path_;
  Layer layer_;
};

}  // namespace

Layer read_config_file(const std::string& path) { return ConfigReader(path).read(); }

}  // namespace sievefs
