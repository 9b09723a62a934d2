#pragma once

#include <filesystem>
#include <string>

#include "sievefs/plan/plan_json.h"

namespace sievefs {

// A directory that `plan --output` wrote, or a mount's `.splits`. Calls throw Error.
class ExportedPlan {
 public:
  explicit ExportedPlan(std::filesystem::path directory);

  const std::string& source() const { return plan_.source; }
  bool follows_links() const { return plan_.follow_links; }

  // The index of a split, if `operand` is a number and so not a name.
  static std::optional<size_t> parse_position(const std::string& operand);

  // By position, by name, or by the path of one of its files. Only its name, pieces and records
  // are filled in.
  Split read_split(const std::string& wanted) const;

  // What it holds, with what the plans before it did. Checks all of its files.
  History read_history() const;

 private:
  Split read_named(const std::string& name) const;
  std::string name_of(const std::string& wanted) const;
  bool adopt_pools_options(Split& split) const;

  const std::filesystem::path directory_;
  const StoredPlan plan_;
};

}  // namespace sievefs
