#pragma once

#include <memory>

#include "sievefs/records/members.h"
#include "sievefs/splits/virtual_file.h"

namespace sievefs {

// A file that is made of the bytes of a split's members.
class MemberFile : public VirtualFile {
 public:
  explicit MemberFile(std::shared_ptr<Members> members) : members_(std::move(members)) {}

  const std::shared_ptr<Members>& members() const { return members_; }

  // The range must lie within the file.
  virtual void fill_from(Members::Reader& members, uint64_t offset,
                         std::span<char> buffer) const = 0;

 private:
  void fill(uint64_t offset, std::span<char> buffer) const final;

  const std::shared_ptr<Members> members_;
};

// The same bytes, for one opener, with remote members fetched ahead of it.
VirtualFilePtr make_fed_file(std::shared_ptr<const MemberFile> file);

}  // namespace sievefs
