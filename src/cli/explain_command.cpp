#include <fmt/core.h>

#include <filesystem>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/mount/control.h"
#include "sievefs/source/mount_table.h"
#include "sievefs/splits/explain_text.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;

// As "/" plus the path below `root`; nothing if it lies elsewhere.
std::optional<std::string> below(const fs::path& root, const fs::path& path) {
  std::string found;
  const fs::path relative = path.lexically_normal().lexically_relative(root.lexically_normal());
  for (const fs::path& name : relative) {
    if (name == "..") return std::nullopt;
    if (!name.empty() && name != ".") found += '/' + name.native();
  }
  return relative.empty() ? std::nullopt : std::optional(found);
}

// People type a path as `ls` prints it, as a regex sees it, or as their shell completes it.
std::string locate(const std::string& typed, const Settings& settings, const Source& source) {
  const fs::path root = source.path();
  const auto as_listed = below(root, root / fs::path(typed).relative_path());
  std::optional<std::string> as_completed;
  if (!typed.empty()) {
    as_completed = below(root, fs::absolute(typed));
    if (!as_completed) {
      as_completed = below(fs::absolute(settings.selection.source), fs::absolute(typed));
    }
  }
  std::error_code ignored;
  if (as_listed &&
      (!as_completed || fs::exists(fs::symlink_status(source.path() + *as_listed, ignored)))) {
    return *as_listed;
  }
  if (!as_completed) throw UsageError(quote(typed) + " is not below the source");
  return *as_completed;
}

using Verdicts = std::vector<std::tuple<std::string, bool, std::string>>;

Verdicts ask_source(const Settings& settings) {
  const Catalog catalog(settings.selection, Catalog::Use::kOnce);
  std::vector<PoolPacking> pools;
  for (const std::string& name : catalog.filter.get()->pool_names()) {
    pools.push_back({name, settings.plan.pools[pools.size()]});
  }
  Verdicts verdicts;
  for (const std::string& typed : std::span(settings.operands).subspan(1)) {
    const std::string path = locate(typed, settings, catalog.source);
    const Explanation explanation = explain(catalog, path);
    verdicts.emplace_back(path, explanation.visible,
                          describe_explanation(explanation, path, pools));
  }
  return verdicts;
}

// A mountpoint that comes first stands for SOURCE. Otherwise every operand is a path in the view.
Verdicts ask_mount(std::span<const std::string> operands, const std::string& mountpoint,
                   bool starts_at_root) {
  Verdicts verdicts;
  for (const std::string& typed : operands.subspan(starts_at_root && operands.size() > 1 ? 1 : 0)) {
    std::optional<std::string> path;
    if (const auto found = locate_in_view(typed); found && found->first == mountpoint) {
      path = found->second;
    } else if (starts_at_root) {
      path = path_below(find_mount(mountpoint).value_or(MountEntry()).origin,
                        fs::path(typed).lexically_normal());
      if (!path) path = below(mountpoint, mountpoint / fs::path(typed).relative_path());
    }
    if (!path) throw UsageError(quote(typed) + " is not in the view");
    auto [visible, text] = request_explanation(mountpoint, *path);
    verdicts.emplace_back(*path, visible, std::move(text));
  }
  return verdicts;
}

}  // namespace

int run_explain(const Settings& settings) {
  const auto in_view =
      settings.has_options ? std::nullopt : locate_in_view(settings.operands.front());
  const Verdicts verdicts =
      in_view ? ask_mount(settings.operands, in_view->first, in_view->second.empty())
              : ask_source(settings);
  Output out;
  bool all_visible = true;
  for (const auto& [path, visible, text] : verdicts) {
    out.write(fmt::format(
        ".{}: {}{}\n", printable(path),
        visible ? out.styled(Style::kGreen, "visible") : out.styled(Style::kRed, "hidden"), text));
    all_visible &= visible;
  }
  out.flush();
  return all_visible ? 0 : 1;
}

}  // namespace sievefs
