#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/mount/control.h"

namespace sievefs {
namespace {

using nlohmann::json;

std::string describe_changes(const json& watches) {
  if (watches.is_null()) return "not followed: the view is immutable";
  return fmt::format(
      "directories: {} watched, {} unwatched, {} remote; {}; a rescan every {:.3g} s",
      format_count(watches.at("watched")), format_count(watches.at("unwatched")),
      format_count(watches.at("remote")), format_count(watches.at("overflows"), "overflow"),
      watches.at("rescan_seconds").get<double>());
}

void write_report(const json& status, Output& out) {
  const auto row = [&](std::string_view label, const std::string& text,
                       Style style = Style::kBold) {
    out.write(fmt::format("{} {}\n", out.styled(style, fmt::format("{:12}", label)), text));
  };
  row("source", status.at("source"));
  row("files",
      fmt::format("{} ({})", format_count(status.at("files")), format_size(status.at("bytes"))));
  if (const uint64_t links = status.value("links", 0U); links > 0) {
    row("symlinks", format_count(links));
  }
  row("splits", format_count(status.at("splits")) + " when last planned");
  for (const json& rule : status.at("rules")) row("rule", rule);
  for (const json& pool : status.value("packing", json::array())) row("packing", pool);
  row("changes", describe_changes(status.at("watches")));
  row("passthrough", status.at("passthrough")
                         ? "on"
                         : "off: " + status.at("passthrough_obstacle").get<std::string>());
  row("memory", fmt::format("{} in process {}", format_size(status.at("memory_bytes")),
                            status.at("pid").get<int>()));
  for (const json& line : status.at("unreadable")) row("unreadable", line, Style::kRed);
  for (const json& error : status.at("errors")) {
    const uint64_t count = error.at("count");
    row("error", fmt::format("{} {}{}", error.at("time").get<std::string>(),
                             error.at("message").get<std::string>(),
                             count > 1 ? fmt::format(" ({})", format_count(count, "time")) : ""));
  }
  for (const json& problem : status.at("problems")) row("problem", problem, Style::kRed);
}

}  // namespace

int run_status(const Settings& settings) {
  const std::string text = request_status(settings.mount.mountpoint);
  const json status = json::parse(text);
  Output out;
  settings.json ? out.write(text) : write_report(status, out);
  out.flush();
  return status.at("problems").empty() ? 0 : 1;
}

}  // namespace sievefs
