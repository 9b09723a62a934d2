#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sievefs/base/in_order.h"
#include "sievefs/source/source.h"
#include "sievefs/splits/member_file.h"

namespace sievefs {

// The files whose first pieces are in this list, whole, as a tar archive. Only reads touch the
// source. They throw Error, naming a member.
class TarFile : public MemberFile {
 public:
  TarFile(std::shared_ptr<const PieceList> pieces, const Source& source);

  uint64_t size() const override;

  void fill_from(Members::Reader& members, uint64_t offset, std::span<char> buffer) const override;

  // Hands over all of it in order, read on all CPUs or by the fetcher.
  void stream(TextSink sink) const;

 private:
  static constexpr size_t kPiecesPerPage = 32;

  std::vector<uint64_t> page_starts_;
  uint64_t members_size_ = 0;
};

}  // namespace sievefs
