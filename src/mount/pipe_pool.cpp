#include "sievefs/mount/pipe_pool.h"

#include <fcntl.h>

#include <array>

namespace sievefs {

std::optional<PipePool::Pipe> PipePool::acquire_pipe(size_t capacity_bytes) {
  Pipe pipe;
  MutexLock lock(mutex_);
  if (acquired_count_ == kMaxPipes) return std::nullopt;
  ++acquired_count_;
  if (!idle_pipes_.empty()) {
    pipe = std::move(idle_pipes_.back());
    idle_pipes_.pop_back();
  }
  lock.unlock();

  if (std::array<int, 2> ends{};
      !pipe.read_end && ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    pipe = {UniqueFd(ends[0]), UniqueFd(ends[1]), 0};
  }
  if (pipe.capacity_bytes >= capacity_bytes) return pipe;
  const int granted_bytes =
      ::fcntl(pipe.write_end.get(), F_SETPIPE_SZ, static_cast<int>(capacity_bytes));
  if (granted_bytes < 0) {
    release_pipe(std::move(pipe), false);
    return std::nullopt;
  }
  pipe.capacity_bytes = granted_bytes;
  return pipe;
}

void PipePool::release_pipe(Pipe pipe, bool is_empty) {
  const MutexLock lock(mutex_);
  --acquired_count_;
  if (is_empty && idle_pipes_.size() < kMaxIdlePipes) idle_pipes_.push_back(std::move(pipe));
}

}  // namespace sievefs
