#include "sievefs/config/rules.h"

#include <cmath>

#include "sievefs/base/escape.h"
#include "sievefs/config/option_files.h"

namespace sievefs {

Rule make_rule(Rule::Kind kind, const Setting& setting) {
  using enum Rule::Kind;
  constexpr size_t kLongestPattern = 16 << 10;
  Rule rule;
  rule.kind = kind;
  rule.description = setting.describe();
  if (kind == kMinSize || kind == kMaxSize) {
    setting.blame([&] { rule.number = parse_size(setting.value); });
  } else if (kind == kNewer || kind == kOlder) {
    setting.blame([&] { rule.time = parse_time_limit(setting.value); });
  } else if (kind == kSample) {
    setting.blame([&] {
      const double share = parse_share(setting.value);
      rule.number = share < 1 ? static_cast<uint64_t>(std::ldexp(share, 64)) : UINT64_MAX;
    });
  } else if (kind == kExcludeFrom || kind == kFilesFrom) {
    rule.text = setting.value;
    const uint64_t max_bytes = kind == kFilesFrom ? 1 << 30 : 16 << 20;
    setting.blame([&] {
      rule.contents = std::make_shared<const std::string>(read_option_file(rule.text, max_bytes));
    });
  } else if (kind == kMarker) {
    if (const size_t colon = setting.value.find(':'); colon != std::string::npos) {
      setting.refuse("restic's NAME:CONTENT syntax is not supported; give only the file name, " +
                     quote(setting.value.substr(0, colon)));
    }
    setting.blame([&] { rule.text = parse_name(setting.value); });
    if (rule.text.contains('*')) setting.refuse("it takes a name, not a pattern");
  } else if (kind == kMaxDepth) {
    setting.blame([&] { rule.number = parse_count(setting.value); });
    if (rule.number == 0) setting.refuse("no file lies at depth 0; SOURCE's own files are at 1");
  } else if (kind == kHiddenPrefixes) {
    setting.blame([&] { rule.text = parse_switch(setting.value) ? "." : ""; });
  } else {
    if (setting.value.size() > kLongestPattern) {
      setting.refuse("the pattern is over the limit of 16 KiB; divide it into several");
    }
    rule.text = setting.value;
  }
  return rule;
}

}  // namespace sievefs
