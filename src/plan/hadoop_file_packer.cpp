#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "sievefs/plan/hadoop_packers.h"

namespace sievefs {

bool hadoop_would_cut(std::string_view path) {
  constexpr std::array kKeptWhole{".gz", ".zst", ".lz4", ".deflate", ".snappy"};
  return std::ranges::none_of(kKeptWhole, [&](const char* suffix) {
    return absl::EndsWithIgnoreCase(absl::string_view(path.data(), path.size()), suffix);
  });
}

uint64_t hadoop_piece_size(const HadoopOptions& options) {
  if (options.format == HadoopFormat::kCombine) return options.max_size.value_or(0);
  const uint64_t most = std::min(options.max_size.value_or(options.block_size), options.block_size);
  return std::max({uint64_t{1}, options.min_size, most});
}

void pack_as_hadoop_file(const PieceList& files, const HadoopOptions& options,
                         const Locations& locations, SplitBuilder& out) {
  constexpr double kSlop = 1.1;
  const uint64_t size = hadoop_piece_size(options);
  absl::flat_hash_map<Locations::PlacementId, Hosts> known_hosts;
  const auto hosts_of = [&](Locations::PlacementId placement) {
    Hosts& hosts = known_hosts[placement];
    if (hosts) return hosts;
    std::vector<std::string> names;
    for (const auto& replica : locations.replicas(placement)) {
      names.push_back(locations.name(replica.host));
    }
    return hosts = std::make_shared<const std::vector<std::string>>(std::move(names));
  };

  files.for_each([&](const Piece& file) {
    const std::vector<Locations::Block> blocks = locations.blocks_of(file);
    const bool cuts = hadoop_would_cut(file.path);
    auto block = blocks.begin();
    uint64_t offset = 0;
    do {
      const uint64_t rest = file.length - offset;
      const bool more = cuts && static_cast<double>(rest) / static_cast<double>(size) > kSlop;
      while (offset > 0 && offset >= block->offset + block->length) ++block;
      out.add(file.part(offset, more ? size : rest));
      out.finish(file.length == 0 ? nullptr : hosts_of(block->placement));
      offset += more ? size : rest;
    } while (offset < file.length);
  });
}

}  // namespace sievefs
