#include "sievefs/config/resolve.h"

#include <re2/re2.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/config/hadoop_keys.h"
#include "sievefs/config/rules.h"

namespace sievefs {
namespace {

constexpr size_t kMostTests = 10'000;

std::vector<Rule> make_rules(const SettingList& tests, size_t& total) {
  std::vector<Rule> rules;
  for (const Setting& test : tests) {
    if (++total > kMostTests) test.refuse("the limit is 10,000 tests");
    const Rule rule = make_rule(*test.option->as<Rule::Kind>(), test);
    if (test.option->traits.repeats == OptionTraits::Repeats::kLastStands) {
      std::erase_if(rules, [&](const Rule& earlier) { return earlier.kind == rule.kind; });
    }
    if (rule.kind != Rule::Kind::kHiddenPrefixes || !rule.text.empty()) rules.push_back(rule);
  }
  return rules;
}

void resolve_filter(const Layer& layer, FilterOptions& filter) {
  static const RE2 pool_name("[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}");
  size_t total = 0;
  filter.common = make_rules(layer.common, total);
  for (const Layer::Pool& pool : layer.pools) {
    if (!RE2::FullMatch(pool.name.value, pool_name)) {
      pool.name.refuse(quote(pool.name.value) +
                       " is not a pool name; use up to 200 letters, digits and '_', and after the "
                       "first also '.' and '-'");
    }
    if (filter.keep_unpooled && pool.name.value == "rest") {
      pool.name.refuse("keep-unpooled makes the pool 'rest'; give this one another name");
    }
    filter.pools.push_back({pool.name.value, {}});
    for (const SettingList& tests : pool.filters) {
      if (tests.empty() && pool.filters.size() > 1) {
        pool.name.refuse(quote(pool.name.value) +
                         " has a filter with no test, which would accept "
                         "every file; give it one or drop it");
      }
      filter.pools.back().filters.push_back(make_rules(tests, total));
    }
  }
}

Packing make_packing(const SettingList& settings, const Settings& all) {
  const HadoopFormat hadoop = all.plan.hadoop.format;
  Packing packing;
  packing.ignore_case = all.selection.filter.ignore_case;
  packing.records.hadoop = hadoop != HadoopFormat::kNone;
  for (const Setting& setting : settings) {
    setting.blame([&] { (*setting.option->as<Option::SetPacking>())(packing, setting.value); });
  }
  for (const Setting& setting : settings) {
    const OptionTraits& traits = setting.option->traits;
    if (hadoop != HadoopFormat::kNone && !traits.suits_hadoop) {
      setting.refuse(
          "it conflicts with --hadoop, which a job.xml or Hadoop's split.* keys imply; drop one");
    }
    if (traits.sizing == OptionTraits::Sizing::kByCap && packing.splits != 0) {
      setting.refuse("it conflicts with --splits; drop one");
    }
    if (traits.check_packing != nullptr) setting.blame([&] { traits.check_packing(packing); });
  }
  return packing;
}

void resolve_plan(const Layer& layer, Settings& settings) {
  PlanOptions& plan = settings.plan;
  for (const Layer::Pool& pool : layer.pools) {
    SettingList own = layer.packing;
    override_packing(own, pool.packing);
    plan.pools.push_back(make_packing(own, settings));
  }
  plan.pools.push_back(make_packing(layer.packing, settings));  // For `part` or `rest`.
  for (const Packing& pool : plan.pools) settings.selection.filter.groups.push_back(pool.group);

  if (plan.hadoop.format != HadoopFormat::kNone) {
    settings.selection.filter.common.push_back(
        {Rule::Kind::kHiddenPrefixes,
         "--hadoop, which skips names that start with '.' or '_'",
         "._",
         0,
         {}});
  } else if (!plan.hadoop.locations_file.empty()) {
    throw UsageError("--locations is for Hadoop's packers; add --hadoop combine or --hadoop file");
  }
}

}  // namespace

void resolve(const Layer& layer, Settings& settings) {
  for (const Setting& setting : layer.whole) {
    setting.blame([&] { (*setting.option->as<Option::SetWhole>())(settings, setting.value); });
  }
  resolve_filter(layer, settings.selection.filter);
  std::vector<HadoopKey> keys = layer.conf_keys;
  keys.append_range(layer.defined_keys);
  apply_hadoop_keys(keys, settings);
  resolve_plan(layer, settings);

  for (const Setting& option : layer.fuse_options) {
    if (settings.selection.follow_links && option.name.starts_with("allow_")) {
      option.refuse("with --follow, a link could show others what only you may read; drop one");
    }
    settings.mount.fuse_options.push_back(option.value);
  }
}

}  // namespace sievefs
