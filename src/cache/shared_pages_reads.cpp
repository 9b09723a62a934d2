// SharedPages: answering READ.
//
// The kernel fills what a reply lacks with zeros. That does no harm beyond its size. Below it, the
// reply must lower the size, and does so only if nothing has touched the size since the READ was
// made. Where we cannot be sure of that, we fail the READ. The kernel then makes it anew, once.

#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/base/threads.h"
#include "sievefs/cache/page_size.h"
#include "sievefs/cache/shared_pages.h"
#include "sievefs/source/kernel_version.h"

namespace sievefs {
namespace {

// How long a READ that cannot be answered waits for that to change.
constexpr std::chrono::milliseconds kPatience{400};

// How long it waits for a lower READ, or to be sure that a drop has reached the kernel.
constexpr std::chrono::milliseconds kShortPatience{20};

constexpr size_t kMostRefusals = 64;

// The kernel applies the reply to a read-ahead while we send it. A READ of one page may instead be
// a reader's own, whose failure is final and whose reply is applied when that reader wakes.
bool is_read_ahead(size_t size) { return size > page_size(); }

}  // namespace

// A reply that is on its way may yet clear the rest of the page where it says that the file ends.
uint64_t SharedPages::visible_end(uint64_t offset, uint64_t end) const {
  for (const Hold& hold : holds_) {
    if (hold.kind == Hold::kToldSize && hold.size < most_size_ && offset < hold.size &&
        hold.size % page_size() != 0) {
      end = std::min(end, hold.size);
    }
  }
  return end;
}

bool SharedPages::allows_full_read(Reader reader, uint64_t offset, size_t size) {
  const uint64_t end = offset + size;
  const MutexLock lock(mutex_);
  end_old_holds();
  if (is_outdated_ || end > least_size_ || visible_end(offset, end) < end) return false;
  note_answer(reader, offset, end);
  return true;
}

void SharedPages::note_answer(Reader reader, uint64_t offset, uint64_t end) {
  // sendfile and splice never ask for the size, so this is all that we hear of them. While a drop
  // is under way, the reader may still have pages from before it.
  const bool is_dropping = is_busy_ && !reads_are_of_this_era_;
  add_hold(Hold::kSentRead, reader.caller, reader.handle, is_dropping ? least_size_ : most_size_);
  readers_.note_read(reader.caller, reader.handle, offset, end);
  if (end > offset) filled_to_ = std::max(filled_to_, end);
  for (Hold& hold : holds_) {
    // The file has grown again, so whoever was refused here will meet its end further on.
    if (hold.kind == Hold::kRefusedRead && offset <= hold.size) {
      hold.size = std::max(hold.size, end);
    }
  }
}

SharedPages::ShortRead SharedPages::judge_short_read(Reader reader, uint64_t offset, size_t size,
                                                     uint64_t end, SteadyClock::duration waited) {
  bool is_retry = false;
  bool is_of_this_era = reads_are_of_this_era_;
  for (const Refusal& refusal : refusals_) {
    if (offset < refusal.begin || offset >= refusal.end) continue;
    is_retry = !is_read_ahead(size);
    is_of_this_era |= refusal.era == era_;
  }
  // Only the first of two short replies lowers the size, so the lower one goes first.
  const bool must_give_way = std::ranges::any_of(holds_, [&](const Hold& hold) {
    if (hold.kind == Hold::kShortRead) return hold.size < end;
    return hold.kind == Hold::kRefusedRead && hold.size < offset && hold.caller != reader.caller &&
           waited < kShortPatience;
  });
  if (is_of_this_era && end >= told_size_ && !must_give_way) return ShortRead::kSend;
  if (is_retry) return ShortRead::kWait;

  // A drop that waits in the kernel has begun the era, and may be waiting for this very READ.
  if (is_busy_) {
    const bool is_blocked = SteadyClock::now() > drop_began_ + kShortPatience &&
                            thread_status(busy_thread_, "State").value_or("").starts_with('D');
    return is_blocked ? ShortRead::kRefuse : ShortRead::kWait;
  }
  if (end < told_size_) {
    if (has_read_holds()) return ShortRead::kWait;
    begin_era();
    kernel_.drop_attributes(id_);
  }
  return ShortRead::kRefuse;
}

void SharedPages::note_short_read(Reader reader, size_t size, uint64_t end) {
  told_size_ = end;
  least_size_ = std::min(least_size_, end);
  // With large folios, a synchronous READ can exceed a page too, and its reply is applied later.
  if (is_read_ahead(size) && !kernel_has_large_fuse_folios()) {
    most_size_ = end;
  } else {
    add_hold(Hold::kShortRead, reader.caller, reader.handle, end);
  }
  changed_.notify_all();
}

bool SharedPages::read(Reader reader, uint64_t offset, std::span<char> buffer,
                       absl::FunctionRef<bool(size_t)> reply) {
  const std::shared_ptr<const SourceFile> source = file();
  if (!source) throw Error(EBADF, "a file that is not open was read");
  std::optional<SteadyClock::time_point> first_try;
  while (true) {
    const size_t count = source->read(offset, buffer);
    MutexLock lock(mutex_);
    end_old_holds();
    const uint64_t end = visible_end(offset, offset + count);
    if (end == offset + buffer.size() || end >= most_size_) {
      note_answer(reader, offset, end);
      lock.unlock();
      reply(end - offset);
      return true;
    }

    const SteadyClock::time_point now = SteadyClock::now();
    if (!first_try) first_try = now;
    const ShortRead verdict =
        judge_short_read(reader, offset, buffer.size(), end, now - *first_try);
    if (verdict == ShortRead::kSend) {
      note_answer(reader, offset, end);
      // Under the lock, or a drop could come first.
      if (reply(end - offset)) note_short_read(reader, buffer.size(), end);
      return true;
    }
    if (verdict == ShortRead::kWait && now - *first_try < kPatience) {
      add_hold(Hold::kReading, reader.caller, reader.handle, most_size_);
      changed_.wait_for(mutex_, std::chrono::milliseconds(1));  // The file may also grow again.
      continue;
    }

    if (refusals_.size() >= kMostRefusals && !is_busy_) refusals_.erase(refusals_.begin());
    refusals_.push_back({offset, offset + buffer.size(), verdict == ShortRead::kRefuse ? era_ : 0});
    if (verdict == ShortRead::kWait) {
      throw Error(ESTALE, fmt::format("'.{}' kept shrinking while it was read; read it again",
                                      printable(source->path())));
    }
    add_hold(Hold::kRefusedRead, reader.caller, reader.handle, end);
    return false;
  }
}

}  // namespace sievefs
