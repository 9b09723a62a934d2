#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/cli/commands.h"
#include "sievefs/cli/output.h"
#include "sievefs/mount/control.h"
#include "sievefs/mount/mountpoint.h"
#include "sievefs/records/members.h"
#include "sievefs/records/record_stream.h"
#include "sievefs/splits/exported_plan.h"
#include "sievefs/splits/rendering.h"
#include "sievefs/splits/tar_file.h"

namespace sievefs {
namespace {

using Splits = std::vector<Split>;

void check_members(const std::shared_ptr<Members>& members) {
  members->check(
      members->runs_to_check(), false,
      [](size_t /*run*/, size_t /*index*/, const Member& member) { member.check_unchanged(); });
}

void write_paths(const Splits& splits, const Source& source, bool null_ended, Output& out) {
  const std::shared_ptr<const PieceList> pieces = join_pieces(splits);
  check_members(std::make_shared<Members>(pieces, Members::Extent::kNothing, source));
  pieces->for_each([&](const Piece& piece) {
    if (piece.is_first()) out.write_path(piece.path, null_ended);
  });
}

void write_tar(const Splits& splits, const Source& source, Output& out) {
  if (out.is_terminal()) throw UsageError("an archive is not for a terminal; add a pipe or a '>'");
  const TarFile archive(join_pieces(splits), source);
  check_members(archive.members());
  archive.stream([&](std::string_view bytes) { out.write(bytes); });
}

void write_records(const Splits& splits, const Source& source, bool with_filename, Output& out) {
  RecordLabel label;
  if (with_filename) label = [&](std::string_view path) { return out.shown_path(path) + '\t'; };
  stream_records(splits, source, label, [&](std::string_view text) { out.write(text); });
}

// Between two calls, a change in the source could move the files to other positions.
void check_positions_are_stable(const std::string& directory,
                                std::span<const std::string> operands) {
  const auto position = std::ranges::find_if(operands, [](const auto& operand) {
    return ExportedPlan::parse_position(operand).has_value();
  });
  const std::filesystem::path path(directory);
  // An exported plan has no lines/, even if it is read through a view.
  if (position == operands.end() ||
      !std::filesystem::exists(path / renderings()[kLines].directory)) {
    return;
  }
  const std::string mountpoint = std::filesystem::canonical(path).parent_path();
  if (!is_view_mountpoint(mountpoint) ||
      nlohmann::json::parse(request_status(mountpoint)).at("immutable").get<bool>()) {
    return;
  }
  throw UsageError(fmt::format(
      "'{}' belongs to a view whose plan can change, so position {} can mean other files in each "
      "call; give a split's name, or export a plan with `sievefs plan --output`",
      printable(directory), *position));
}

Source open_source(const ExportedPlan& plan, const std::string& given) {
  if (!given.empty()) return {given, plan.follows_links()};
  try {
    return {plan.source(), plan.follows_links()};
  } catch (const Error& error) {
    throw Error(ESTALE, std::string(error.what()) + " as --source");
  }
}

}  // namespace

int run_cat(const Settings& settings) {
  if (settings.null_ended && !settings.paths) throw UsageError("-0 is for paths; add --paths");
  if (settings.with_filename && settings.paths) throw UsageError("-H is for records; drop --paths");
  if (settings.tar && (settings.paths || settings.with_filename)) {
    throw UsageError("--tar prints whole files with their names; drop --paths and -H");
  }
  const ExportedPlan plan(settings.operands.front());
  check_positions_are_stable(settings.operands.front(), std::span(settings.operands).subspan(1));
  Splits splits;
  for (const std::string& wanted : std::span(settings.operands).subspan(1)) {
    splits.push_back(plan.read_split(wanted));
  }
  const Source source = open_source(plan, settings.selection.source);
  Output out;
  if (settings.paths) {
    write_paths(splits, source, settings.null_ended, out);
  } else if (settings.tar) {
    write_tar(splits, source, out);
  } else {
    write_records(splits, source, settings.with_filename, out);
  }
  out.flush();
  return 0;
}

}  // namespace sievefs
