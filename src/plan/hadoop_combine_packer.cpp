#include <vector>

#include "sievefs/plan/hadoop_packers.h"

namespace sievefs {
namespace {

using NameId = Locations::NameId;

struct Chunk {
  uint64_t offset = 0;
  uint64_t length = 0;
  uint32_t file = 0;
  Locations::PlacementId placement = 0;
};

// The chunks on one host or rack, and how far it has got through them.
struct Holder {
  NameId name = 0;
  std::vector<uint32_t> chunks;
  size_t next = 0;
  Hosts hosts;  // Set with its first split.
};

class Holders {
 public:
  explicit Holders(const Locations& locations) : names_(locations) {}

  void add(NameId name, uint32_t chunk) {
    std::vector<uint32_t>& chunks = chunks_[name];
    if (chunks.empty()) names_.insert(name);
    if (chunks.empty() || chunks.back() != chunk) chunks.push_back(chunk);
  }

  std::vector<Holder> take_in_order() {
    std::vector<Holder> holders;
    for (const NameId name : names_.in_order()) {
      holders.push_back({name, std::move(chunks_[name]), 0, nullptr});
    }
    return holders;
  }

 private:
  JavaSet names_;
  absl::flat_hash_map<NameId, std::vector<uint32_t>> chunks_;
};

// Gives each holder a turn, in order, and drops those whose turn returns false.
template <typename Turn>
void run_round(std::vector<Holder>& holders, const Turn& turn) {
  std::vector<Holder> staying;
  for (Holder& holder : holders) {
    if (turn(holder)) staying.push_back(std::move(holder));
  }
  holders = std::move(staying);
}

class CombinePacker {
 public:
  CombinePacker(const PieceList& files, const HadoopOptions& options, const Locations& locations,
                RackHosts& rack_hosts, SplitBuilder& out)
      : files_(files),
        options_(options),
        max_(hadoop_piece_size(options)),
        locations_(locations),
        rack_hosts_(rack_hosts),
        out_(out),
        by_host_(locations),
        by_rack_(locations) {
    uint32_t index = 0;
    files.for_each([&](const Piece& file) { cut(file, index++); });
    claimed_.resize(chunks_.size());
  }

  void pack() {
    std::vector<Holder> hosts = by_host_.take_in_order();
    do {
      run_round(hosts, [this](Holder& host) { return host_turn(host); });
    } while (!hosts.empty() && unclaimed_bytes_ > 0);
    for (std::vector<Holder> racks = by_rack_.take_in_order(); !racks.empty();) {
      run_round(racks, [this](Holder& rack) { return rack_turn(rack); });
    }
    pack_overflow();
  }

 private:
  struct Batch {
    std::vector<uint32_t> chunks;
    uint64_t bytes = 0;
  };

  void cut(const Piece& file, uint32_t index) {
    const std::vector<Locations::Block> blocks = locations_.blocks_of(file);
    if (!hadoop_would_cut(file.path)) {
      add({0, file.length, index, blocks.front().placement});
      return;
    }
    for (const Locations::Block& block : blocks) {
      uint64_t rest = block.length;
      do {
        uint64_t length = rest;
        if (max_ != 0 && rest > max_) length = rest / 2 < max_ ? rest / 2 : max_;
        add({block.offset + block.length - rest, length, index, block.placement});
        rest -= length;
      } while (rest > 0);
    }
  }

  void add(const Chunk& chunk) {
    const auto number = static_cast<uint32_t>(chunks_.size());
    chunks_.push_back(chunk);
    unclaimed_bytes_ += chunk.length;
    const auto& replicas = locations_.replicas(chunk.placement);
    if (replicas.empty()) by_rack_.add(Locations::kDefaultRack, number);
    for (const auto& [rack, host] : replicas) {
      by_host_.add(host, number);
      by_rack_.add(rack, number);
      if (rack == Locations::kDefaultRack) continue;
      rack_hosts_.try_emplace(rack, locations_).first->second.insert(host);
    }
  }

  bool is_full(const Batch& batch) const { return max_ != 0 && batch.bytes >= max_; }
  static bool reaches(const Batch& batch, uint64_t least) {
    return least != 0 && batch.bytes >= least;
  }

  void extend(Batch& batch, uint32_t chunk) const {
    batch.chunks.push_back(chunk);
    batch.bytes += chunks_[chunk].length;
  }

  Batch gather(Holder& holder) const {
    Batch batch;
    for (; holder.next < holder.chunks.size() && !is_full(batch); ++holder.next) {
      if (!claimed_[holder.chunks[holder.next]]) extend(batch, holder.chunks[holder.next]);
    }
    return batch;
  }

  void claim(const Batch& batch) {
    for (const uint32_t chunk : batch.chunks) claimed_[chunk] = true;
    unclaimed_bytes_ -= batch.bytes;
  }

  void emit(const Batch& batch, const Hosts& hosts) {
    for (const uint32_t number : batch.chunks) {
      const Chunk& chunk = chunks_[number];
      out_.add(files_.at(chunk.file).part(chunk.offset, chunk.length));
    }
    out_.finish(hosts);
  }

  Hosts named(const std::vector<NameId>& hosts) const {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const NameId host : hosts) names.push_back(locations_.name(host));
    return std::make_shared<const std::vector<std::string>>(std::move(names));
  }

  Hosts hosts_on(const std::vector<NameId>& racks) const {
    JavaSet hosts(locations_);
    for (const NameId rack : racks) {
      const auto known = rack_hosts_.find(rack);
      if (known == rack_hosts_.end()) continue;
      for (const NameId host : known->second.in_order()) hosts.insert(host);
    }
    return named(hosts.in_order());
  }

  bool host_turn(Holder& host) {
    const Batch batch = gather(host);
    if (is_full(batch) || (!host.hosts && reaches(batch, options_.min_per_node))) {
      if (!host.hosts) host.hosts = named({host.name});
      claim(batch);
      emit(batch, host.hosts);
    }
    return is_full(batch);
  }

  bool rack_turn(Holder& rack) {
    const Batch batch = gather(rack);
    claim(batch);
    if (is_full(batch) || reaches(batch, options_.min_per_rack)) {
      if (!rack.hosts) rack.hosts = hosts_on({rack.name});
      emit(batch, rack.hosts);
    } else {
      overflow_.append_range(batch.chunks);
    }
    return is_full(batch);
  }

  void pack_overflow() {
    Batch batch;
    JavaSet racks(locations_);
    for (const uint32_t chunk : overflow_) {
      extend(batch, chunk);
      for (const auto& replica : locations_.replicas(chunks_[chunk].placement)) {
        racks.insert(replica.rack);
      }
      if (!is_full(batch) && chunk != overflow_.back()) continue;
      emit(std::exchange(batch, {}), hosts_on(racks.in_order()));
      racks.clear();
    }
  }

  PieceList::Reader files_;
  const HadoopOptions& options_;
  const uint64_t max_;
  const Locations& locations_;
  RackHosts& rack_hosts_;
  SplitBuilder& out_;
  Holders by_host_;
  Holders by_rack_;
  std::vector<Chunk> chunks_;
  std::vector<bool> claimed_;
  std::vector<uint32_t> overflow_;
  uint64_t unclaimed_bytes_ = 0;
};

}  // namespace

void pack_as_hadoop_combine(const PieceList& files, const HadoopOptions& options,
                            const Locations& locations, RackHosts& rack_hosts, SplitBuilder& out) {
  CombinePacker(files, options, locations, rack_hosts, out).pack();
}

}  // namespace sievefs
