#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "sievefs/plan/split.h"
#include "sievefs/source/source.h"

namespace sievefs {

// Gives what goes before each record of the file at this path.
using RecordLabel = std::function<std::string(std::string_view path)>;

// The records of these splits in order, with their header once: `sievefs cat`. Every member is
// checked before the first byte, and then they are decoded on all CPUs. `label` may be empty.
// Throws Error, naming a member.
void stream_records(std::span<const Split> splits, const Source& source, const RecordLabel& label,
                    absl::FunctionRef<void(std::string_view)> sink);

}  // namespace sievefs
