#include "sievefs/config/layer.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sievefs/config/option_list.h"

namespace sievefs {
namespace {

template <typename Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.append_range(more);
}

void drop_if_overridden(SettingList& list, const SettingList& upper,
                        bool (*overrides)(const Option& upper, const Option& lower)) {
  absl::flat_hash_set<const Option*> given;
  for (const Setting& setting : upper) given.insert(setting.option);
  std::erase_if(list, [&](const Setting& lower) {
    return std::ranges::any_of(given,
                               [&](const Option* one) { return overrides(*one, *lower.option); });
  });
}

bool overrides_packing(const Option& upper, const Option& lower) {
  using enum OptionTraits::Sizing;
  const auto above = upper.traits.sizing;
  const auto below = lower.traits.sizing;
  return &upper == &lower || (above != kNeither && below != kNeither && above != below);
}

bool overrides_test(const Option& upper, const Option& lower) {
  using enum OptionTraits::Repeats;
  if (upper.traits.repeats == kOwnAlternatives) return &upper == &lower;
  return upper.traits.repeats == kAlternatives && lower.traits.repeats == kAlternatives;
}

}  // namespace

void Layer::add(const Setting& setting) {
  using Directive = Option::Directive;
  if (setting.option == nullptr) return fuse_options.push_back(setting);
  const Option& option = *setting.option;
  if (setting.value.empty()) setting.refuse(fmt::format("{} is empty", option.value));
  if (setting.value.contains('\0')) setting.refuse("its value holds a NUL");

  if (option.as<Rule::Kind>() != nullptr) {
    const bool is_in_pool = option.traits.is_pool_test && !pools.empty();
    (is_in_pool ? pools.back().filters.back() : common).push_back(setting);
  } else if (option.as<Option::SetPacking>() != nullptr) {
    packing.push_back(setting);
  } else if (option.as<Option::SetWhole>() != nullptr) {
    whole.push_back(setting);
  } else if (option.is(Directive::kPool)) {
    if (pools.size() == kMostPools) setting.refuse("the limit is 1,000 pools");
    if (const Pool* same = find_pool(setting.value)) {
      setting.refuse(same->name.describe() + " has that name; use --or to add a filter to a pool");
    }
    pools.push_back({setting, {}});
  } else if (option.is(Directive::kOr)) {
    if (pools.empty()) setting.refuse("it starts a filter in a pool; put --pool NAME before it");
    pools.back().filters.emplace_back();
  } else if (option.is(Directive::kConfig)) {
    config_files.push_back(setting);
  } else if (option.is(Directive::kConf)) {
    append(conf_keys, read_conf_file(setting.value));
  } else if (option.is(Directive::kDefine)) {
    defined_keys.push_back(parse_definition(setting));
  } else {
    const std::string place = setting.place == kCommandLine ? "-o" : setting.place;
    for (const Setting& listed : parse_option_list(setting.value, place)) add(listed);
  }
}

Layer::Pool* Layer::find_pool(const std::string& name) {
  const auto found =
      std::ranges::find_if(pools, [&](auto& pool) { return pool.name.value == name; });
  return found == pools.end() ? nullptr : &*found;
}

void Layer::put_under(Layer upper) {
  append(whole, upper.whole);
  drop_if_overridden(common, upper.common, overrides_test);
  append(common, upper.common);
  override_packing(packing, upper.packing);
  for (Pool& pool : pools) drop_if_overridden(pool.packing, upper.packing, overrides_packing);
  for (Pool& pool : upper.pools) {
    if (find_pool(pool.name.value) == nullptr) add(pool.name);
    *find_pool(pool.name.value) = pool;
  }
  // Within a layer -D wins over --conf; between layers, the upper one wins.
  append(conf_keys, std::exchange(defined_keys, std::move(upper.defined_keys)));
  append(conf_keys, upper.conf_keys);
  append(fuse_options, upper.fuse_options);
}

void override_packing(SettingList& packing, const SettingList& upper) {
  drop_if_overridden(packing, upper, overrides_packing);
  append(packing, upper);
}

}  // namespace sievefs
