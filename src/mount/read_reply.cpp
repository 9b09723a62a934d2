#include "sievefs/mount/read_reply.h"

#include <fcntl.h>

#include "sievefs/cache/page_size.h"
#include "sievefs/mount/pipe_pool.h"
#include "sievefs/mount/request_loop.h"

namespace sievefs {

bool FuseReadReply::send(size_t count) {
  return fuse_reply_buf(request_, buffer().data(), count) == 0;
}

// fuse_reply_data() is not used. After a read error it sends the bytes that it has, which the
// kernel treats as the end of the file, and it keeps a pipe for each thread that has ever called
// it.
bool FuseReadReply::send_from(const SourceFile& file, uint64_t offset) {
  static PipePool pool;
  // The header takes one page of the pipe, and an unaligned `offset` takes another.
  std::optional<PipePool::Pipe> pipe = pool.acquire_pipe(size_ + 2 * page_size());
  if (!pipe) return false;
  const auto [fuse_fd, unique] = RequestLoop::get_reply_target();
  const fuse_out_header header{static_cast<uint32_t>(sizeof header + size_), 0, unique};
  const bool is_sent = ::write(pipe->write_end.get(), &header, sizeof header) == sizeof header &&
                       file.splice_to(pipe->write_end.get(), offset, size_) &&
                       ::splice(pipe->read_end.get(), nullptr, fuse_fd, nullptr, header.len, 0) > 0;
  pool.release_pipe(std::move(*pipe), is_sent);
  if (is_sent) fuse_reply_none(request_);  // This only frees the request.
  return is_sent;
}

}  // namespace sievefs
