#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/filter/path_key.h"

namespace sievefs {

inline constexpr uint64_t kMostPieces = 10'000'000;

// The options are sound, but give no plan for these files.
class UnfitOptions : public UsageError {
 public:
  using UsageError::UsageError;
};

enum class RecordFormat : uint8_t { kByName, kLines, kCsv, kFastq, kFasta, kVcf, kSam };

// As --records and plan.json spell them.
inline constexpr std::array<std::string_view, 7> kRecordFormatNames{
    "auto", "lines", "csv", "fastq", "fasta", "vcf", "sam"};

// The options that shape a split's records.
struct RecordOptions {
  bool hadoop = false;
  bool header = false;
  uint64_t header_lines = 0;  // 0: the header is the first record.
  RecordFormat format = RecordFormat::kByName;
  bool append_only = false;

  // Each is one character, or empty if it is not stated. `quote` and `escape` can also be "none".
  std::string delimiter = {};
  std::string quote = {};
  std::string escape = {};

  std::string record_start = {};  // A regex, or empty.

  // Set for a stored plan of format version 2. Its files are read with the suffixes and the
  // header rules of the release that cut them.
  bool is_legacy = false;

  std::string_view format_name() const { return kRecordFormatNames[static_cast<size_t>(format)]; }
  bool has_dialect() const { return !delimiter.empty() || !quote.empty() || !escape.empty(); }

  // Hadoop's reader takes any bytes for lines.
  bool accepts_binary() const { return hadoop || format == RecordFormat::kLines; }
};

// A record option that the split hash, plan.json and `status` include only if it is not empty.
struct OptionalRecordOption {
  std::string_view name;
  std::string_view json_key;
  std::string RecordOptions::* value;
};

inline constexpr std::array<OptionalRecordOption, 4> kOptionalRecordOptions{{
    {"delimiter", "delimiter", &RecordOptions::delimiter},
    {"quote", "quote", &RecordOptions::quote},
    {"escape", "escape", &RecordOptions::escape},
    {"record-start", "record_start", &RecordOptions::record_start},
}};

// How one pool is packed.
struct Packing {
  uint64_t split_size = uint64_t{128} << 20;
  uint64_t split_files = 0;  // 0: no cap.
  uint64_t splits = 0;       // 0: as many as the caps need.
  uint64_t file_cost = 0;
  bool cut_lines = false;
  RecordOptions records = {};

  bool ignore_case = false;  // In the keys' regexes.
  PathKey group = {};
  PathKey partition = {};
  std::optional<uint64_t> shuffle = {};
  bool stable = false;
  std::string since = {};  // An earlier plan's directory, or empty.
};

struct PoolPacking {
  std::string name;
  Packing packing;
};

enum class HadoopFormat { kNone, kCombine, kFile };

struct HadoopOptions {
  HadoopFormat format = HadoopFormat::kNone;
  std::optional<uint64_t> max_size;
  uint64_t min_size = 0;
  uint64_t min_per_node = 0;
  uint64_t min_per_rack = 0;
  uint64_t block_size = uint64_t{32} << 20;
  std::string locations_file;
};

struct PlanOptions {
  std::vector<Packing> pools;  // Indexed by pool.
  HadoopOptions hadoop;

  // Where relative paths in these start, if a daemon may have left that directory.
  std::string directory = {};
};

}  // namespace sievefs
