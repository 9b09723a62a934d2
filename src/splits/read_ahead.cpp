#include "sievefs/splits/read_ahead.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "sievefs/base/errand.h"
#include "sievefs/base/parallel.h"
#include "sievefs/splits/member_file.h"

namespace sievefs {
namespace {

constexpr uint64_t kBlockSize = 256 << 10;
constexpr size_t kMostBlocks = 256;  // In the whole mount.
constexpr uint64_t kMostBlocksAhead = 16;
constexpr std::chrono::milliseconds kPatience{20};

}  // namespace

// Counts against the budget from when it is ordered.
class ReadAhead::Block {
 public:
  Block(std::atomic<size_t>& count, VirtualFilePtr file, uint64_t offset)
      : count_(count), errand_([file = std::move(file), offset] {
          std::shared_ptr<Bytes> bytes = std::make_unique_for_overwrite<Bytes>();
          file->read(offset, *bytes);
          return bytes;
        }) {
    ++count_;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { --count_; }

  // Null if it has failed.
  const char* bytes() {
    const std::shared_ptr<Bytes> bytes = errand_.result();
    return bytes ? bytes->data() : nullptr;
  }

 private:
  using Bytes = std::array<char, kBlockSize>;

  std::atomic<size_t>& count_;
  Errand<std::shared_ptr<Bytes>> errand_;
};

class ReadAhead::Follower : public VirtualFile {
 public:
  Follower(ReadAhead& owner, VirtualFilePtr file) : owner_(owner), file_(std::move(file)) {}
  uint64_t size() const override { return file_->size(); }

 private:
  void fill(uint64_t offset, std::span<char> buffer) const override {
    note_read(offset, offset + buffer.size());
    while (!buffer.empty()) {
      const uint64_t within = offset % kBlockSize;
      const std::span part = buffer.first(std::min<uint64_t>(buffer.size(), kBlockSize - within));
      const std::shared_ptr<Block> block = find(offset / kBlockSize);
      if (const char* bytes = block ? block->bytes() : nullptr) {
        std::memcpy(part.data(), bytes + within, part.size());
      } else {
        file_->read(offset, part);
      }
      offset += part.size();
      buffer = buffer.subspan(part.size());
    }
  }

  std::shared_ptr<Block> find(uint64_t number) const {
    const MutexLock lock(mutex_);
    const auto found = blocks_.find(number);
    return found == blocks_.end() ? nullptr : found->second;
  }

  // It runs no further ahead than the reader has come, so one who stops early wastes little.
  void note_read(uint64_t begin, uint64_t end) const {
    const MutexLock lock(mutex_);
    // READs that are sent together can arrive in any order.
    if (begin > run_end_ + kBlockSize || end + kBlockSize < run_end_) {
      blocks_.clear();
      run_begin_ = run_end_ = begin;
    }
    run_end_ = std::max(run_end_, end);
    const uint64_t next = (run_end_ + kBlockSize - 1) / kBlockSize;
    blocks_.erase(blocks_.begin(), blocks_.lower_bound(next - std::min<uint64_t>(next, 2)));
    const uint64_t last = next + std::min((run_end_ - run_begin_) / kBlockSize, kMostBlocksAhead);
    for (uint64_t number = next; number < last && number * kBlockSize < size(); ++number) {
      if (!blocks_.contains(number) && owner_.blocks_ < kMostBlocks) order(number);
    }
  }

  void order(uint64_t number) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    blocks_[number] = std::make_shared<Block>(owner_.blocks_, file_, number * kBlockSize);
    ++owner_.waiting_blocks_;
    owner_.crew_.add([&owner = owner_, wanted = std::weak_ptr(blocks_[number])] {
      if (const std::shared_ptr<Block> block = wanted.lock()) block->bytes();
      --owner.waiting_blocks_;
    });
  }

  ReadAhead& owner_;
  const VirtualFilePtr file_;
  mutable Mutex mutex_;
  mutable uint64_t run_begin_ ABSL_GUARDED_BY(mutex_) = 0;  // What has been read straight on.
  mutable uint64_t run_end_ ABSL_GUARDED_BY(mutex_) = 0;
  mutable std::map<uint64_t, std::shared_ptr<Block>> blocks_ ABSL_GUARDED_BY(mutex_);
};

ReadAhead::ReadAhead() : crew_(cpu_count(), kPatience, Crew::Work::kBulk) {}

VirtualFilePtr ReadAhead::follow(VirtualFilePtr file) {
  auto of_members = std::dynamic_pointer_cast<const MemberFile>(file);
  if (of_members && of_members->members()->are_remote()) {
    return make_fed_file(std::move(of_members));
  }
  return std::make_shared<Follower>(*this, std::move(file));
}

}  // namespace sievefs
