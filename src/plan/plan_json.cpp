#include "sievefs/plan/plan_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/utf8.h"

namespace sievefs {
namespace {

constexpr int kVersion = 3;

std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

const char* lines_of(const RecordOptions& records) { return records.hadoop ? "hadoop" : "native"; }

std::string dump_key(const PathKey& key) { return key.is_set() ? dump(key.text()) : "null"; }

// JSON cannot hold invalid UTF-8, so a second key then has the text exactly.
std::string dump_text(std::string_view key, const std::string& text) {
  std::string dumped = fmt::format(R"("{}": {})", key, dump(text));
  if (is_utf8(text)) return dumped;
  return fmt::format(R"({}, "{}_escaped": {})", dumped, key, dump(printable(text)));
}

std::string dump_optional_record_options(const RecordOptions& records) {
  std::string text;
  for (const OptionalRecordOption& option : kOptionalRecordOptions) {
    const std::string& value = records.*option.value;
    if (!value.empty()) text += fmt::format(R"(, "{}": {})", option.json_key, dump(value));
  }
  return text;
}

std::string describe_pools(const std::vector<PoolPacking>& pools) {
  std::string text;
  for (const auto& [name, packing] : pools) {
    const RecordOptions& records = packing.records;
    text += fmt::format(R"({}    {{"name": "{}", "lines": "{}", "records": "{}", "header": {}, )"
                        R"("header_lines": {}, "append_only": {}, "group": {}, "partition": {}, )"
                        R"("shuffle": {}, "stable": {}, "since": {}{}}})",
                        text.empty() ? "\n" : ",\n", name, lines_of(records), records.format_name(),
                        records.header, records.header_lines, records.append_only,
                        dump_key(packing.group), dump_key(packing.partition),
                        packing.shuffle ? dump(*packing.shuffle) : "null", packing.stable,
                        packing.since.empty() ? "null" : dump(packing.since),
                        dump_optional_record_options(records));
  }
  return fmt::format("  \"pools\": [{}\n  ],\n", text);
}

// Nothing for a format that this release does not know.
std::optional<PoolPacking> parse_pool(const nlohmann::json& pool, int version) {
  const auto* format = std::ranges::find(kRecordFormatNames, pool.at("records").get<std::string>());
  if (format == kRecordFormatNames.end()) return std::nullopt;
  RecordOptions records{.hadoop = pool.at("lines") == "hadoop",
                        .header = pool.at("header"),
                        .header_lines = pool.at("header_lines"),
                        .format = static_cast<RecordFormat>(format - kRecordFormatNames.begin()),
                        .append_only = pool.at("append_only"),
                        .is_legacy = version < 3};
  for (const OptionalRecordOption& option : kOptionalRecordOptions) {
    records.*option.value = pool.value(std::string(option.json_key), "");
  }
  return PoolPacking{pool.at("name"), {.records = std::move(records)}};
}

}  // namespace

// Written a split at a time: a document tree would take many times the room of the text.
std::string to_json(const Plan& plan) {
  std::string text = fmt::format("{{\n  \"version\": {},\n", kVersion);
  const auto add_key = [&](std::string_view key, const nlohmann::json& value) {
    text += fmt::format("  \"{}\": {},\n", key, dump(value));
  };
  text += fmt::format("  {},\n", dump_text("source", plan.source));
  add_key("follow", plan.follow_links);
  add_key("files", plan.files);
  add_key("groups", plan.groups);
  add_key("bytes", plan.bytes);
  if (plan.history) {
    add_key("earlier_files", plan.earlier_files);
    add_key("history", hash_history(to_text(*plan.history)));
  }
  if (!plan.unreadable.empty()) add_key("unreadable", plan.unreadable);
  add_key("unfinished_tails", plan.tails.count);
  text += describe_pools(plan.pools);
  text += "  \"splits\": [";
  for (const auto& split : plan.splits) {
    // Names hold no character that needs escaping.
    text += fmt::format(
        R"({}    {{"name": "{}", "pool": "{}", {}, "files": {}, "groups": {}, "pieces": {}, )"
        R"("bytes": {}, "lines": "{}", "header": {}, "locations": {}}})",
        split == plan.splits.front() ? "\n" : ",\n", split->name, split->pool,
        split->partition ? dump_text("partition", *split->partition) : R"("partition": null)",
        split->files, split->groups, split->pieces.size(), split->bytes, lines_of(split->records),
        split->records.header, split->hosts ? dump(*split->hosts) : "[]");
  }
  return text + (plan.splits.empty() ? "]\n}\n" : "\n  ]\n}\n");
}

StoredPlan parse_plan_json(std::string_view text, std::string_view name) {
  const auto refuse = [&](const std::string& problem) {
    return Error(EINVAL, fmt::format("cannot use '{}': {}", printable(name), problem));
  };
  try {
    const auto json = nlohmann::json::parse(text);
    const int version = json.at("version");
    if (version < 1 || version > kVersion) {
      throw refuse(fmt::format("it has version {}; use a later sievefs", version));
    }
    StoredPlan plan{version, json.at("source"), json.value("follow", false), {},
                    {},      json.at("bytes")};
    for (const auto& pool : version == 1 ? nlohmann::json::array() : json.at("pools")) {
      const std::optional<PoolPacking> parsed = parse_pool(pool, version);
      if (!parsed) throw refuse("it has an unknown format of records; use a later sievefs");
      plan.pools.push_back(*parsed);
      plan.is_incremental |= !pool.value("since", nlohmann::json()).is_null();
      if (plan.is_incremental || json.contains("history")) plan.history_hash = json.at("history");
    }
    if (json.contains("source_escaped")) {
      plan.source = unescape(json.at("source_escaped").get<std::string>()).value_or(plan.source);
    }
    for (const auto& split : json.at("splits")) {
      const std::string split_name = split.at("name");
      if (split_name.contains('/')) {
        throw refuse(quote(split_name) + " is not the name of a split");
      }
      plan.split_names.push_back(split_name);
    }
    return plan;
  } catch (const nlohmann::json::exception& error) {
    throw refuse(printable(error.what(), Backslashes::kKeep));
  }
}

}  // namespace sievefs
