#pragma once

#include <array>
#include <memory>
#include <span>
#include <string_view>

#include "sievefs/plan/plan.h"
#include "sievefs/plan/plan_json.h"
#include "sievefs/source/source.h"
#include "sievefs/splits/virtual_file.h"

namespace sievefs {

// The files in the splits directory that describe the whole plan, as opposed to one split.
inline constexpr std::array kPlanFileNames{kPlanJsonName, kHistoryName, kFingerprintsName};

// The names of the files that `plan` has.
std::span<const std::string_view> list_plan_files(const Plan& plan);

struct PlanFile {
  VirtualFilePtr content;
  Timestamp mtime;  // Derived from a hash of the content.
};

// `name` must be one of list_plan_files(*plan). Does not read `source`; reads of the file may.
PlanFile make_plan_file(std::string_view name, const std::shared_ptr<const Plan>& plan,
                        const Source& source);

}  // namespace sievefs
