#include "sievefs/splits/rendering.h"

#include <fmt/core.h>

#include "sievefs/plan/manifest.h"
#include "sievefs/records/seekable_records.h"
#include "sievefs/splits/tar_file.h"

namespace sievefs {
namespace {

std::shared_ptr<const PieceList> pieces_of(const RenderingInput& input) {
  return {input.split, &input.split->pieces};
}

class LinesFile : public MemberFile {
 public:
  explicit LinesFile(const RenderingInput& input)
      : MemberFile(
            std::make_shared<Members>(pieces_of(input), Members::Extent::kPieces, input.source)),
        records_(*members(), input.split->records, input.texts) {}

  uint64_t size() const override { return records_.size(); }

  void fill_from(Members::Reader& members, uint64_t offset, std::span<char> buffer) const override {
    records_.read(members, offset, buffer);
  }

 private:
  const SeekableRecords records_;
};

VirtualFilePtr make_lines(const RenderingInput& input) {
  return std::make_shared<LinesFile>(input);
}

VirtualFilePtr make_tar(const RenderingInput& input) {
  return std::make_shared<TarFile>(pieces_of(input), input.source);
}

template <AppendRow kAppendRow>
VirtualFilePtr make_rows(const RenderingInput& input) {
  return make_rows_file(input.split, kAppendRow);
}

}  // namespace

std::string Rendering::path_of(std::string_view name) const {
  return fmt::format("{}{}{}{}", directory, directory.empty() ? "" : "/", name, suffix);
}

const std::array<Rendering, kRenderingCount>& renderings() {
  static constexpr std::array<Rendering, kRenderingCount> kTable{{
      {.directory = "", .suffix = ".tsv", .make = make_rows<append_manifest_row>},
      {.directory = "list0", .suffix = "", .make = make_rows<append_list0_row>},
      {.directory = "lines",
       .suffix = "",
       .make = make_lines,
       .is_cacheable = false,
       .is_exported = false,
       .memory_per_piece = 32},
      {.directory = "tar",
       .suffix = ".tar",
       .make = make_tar,
       .is_cacheable = false,
       .is_exported = false},
      {.directory = "ends",
       .suffix = "",
       .make = make_rows<append_ends_row>,
       .is_for_append_only = true},
      {.directory = "append",
       .suffix = "",
       .make = make_rows<append_continuation_row>,
       .is_for_append_only = true},
  }};
  return kTable;
}

}  // namespace sievefs
