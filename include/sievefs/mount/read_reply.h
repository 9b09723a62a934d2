#pragma once

#include "sievefs/cache/kernel_cache.h"
#include "sievefs/mount/fuse.h"

namespace sievefs {

class FuseReadReply : public ReadReply {
 public:
  FuseReadReply(fuse_req_t request, size_t size) : request_(request), size_(size) {}

  std::span<char> buffer() override { return scratch(size_); }
  bool send(size_t count) override;
  bool send_from(const SourceFile& file, uint64_t offset) override;

 private:
  fuse_req_t request_;
  const size_t size_;
};

}  // namespace sievefs
