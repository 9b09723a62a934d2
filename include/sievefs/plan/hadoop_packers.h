#pragma once

#include <absl/container/flat_hash_map.h>

#include "sievefs/plan/java_set.h"
#include "sievefs/plan/locations.h"
#include "sievefs/plan/plan_options.h"
#include "sievefs/plan/split.h"

namespace sievefs {

// The hosts seen on each rack. Hadoop carries them from one pool to the next.
using RackHosts = absl::flat_hash_map<Locations::NameId, JavaSet>;

// CombineFileInputFormat. Like the next, it takes whole files in path order.
void pack_as_hadoop_combine(const PieceList& files, const HadoopOptions& options,
                            const Locations& locations, RackHosts& rack_hosts, SplitBuilder& out);

// FileInputFormat.
void pack_as_hadoop_file(const PieceList& files, const HadoopOptions& options,
                         const Locations& locations, SplitBuilder& out);

// It goes by the suffix. It cuts bzip2, and every format that it does not know.
bool hadoop_would_cut(std::string_view path);

// The length into which the format cuts files; 0 if it cuts only at blocks.
uint64_t hadoop_piece_size(const HadoopOptions& options);

}  // namespace sievefs
