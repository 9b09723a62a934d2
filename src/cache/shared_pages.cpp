// SharedPages: what the kernel is told of a file's size, and when it drops the pages.

#include "sievefs/cache/shared_pages.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "sievefs/cache/page_size.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;

// For those who read without asking, and so have no holds.
constexpr auto kSilentReaderHold = 2ms;

// The kernel counts a lease in ticks of up to 10 ms, and rounds up at both ends.
constexpr auto kLongestLease = 20ms;

// With the lease itself, this bounds how far behind its holder can be.
constexpr auto kOldestSizeToLease = 20ms;

constexpr size_t kMostInvalidationsWaiting = 2;

}  // namespace

SharedPages::SharedPages(Kernel& kernel, NodeId id, uint64_t size, bool is_outdated)
    : kernel_(kernel),
      id_(id),
      has_silent_readers_(!is_outdated),
      is_outdated_(is_outdated),
      indexed_size_(size),
      least_size_(is_outdated ? 0 : size),
      most_size_(size),
      filled_to_(is_outdated ? std::numeric_limits<uint64_t>::max() : size),
      told_size_(size) {}

void SharedPages::attach(std::shared_ptr<const SourceFile> file, bool is_passed_through) {
  const MutexLock lock(mutex_);
  file_ = std::move(file);
  is_passed_through_ = is_passed_through;
}

std::shared_ptr<const SourceFile> SharedPages::detach() {
  const MutexLock lock(mutex_);
  end_holds([](const Hold& hold) { return hold.is_for_read_request(); });
  is_passed_through_ = false;
  has_silent_readers_ = false;
  return std::move(file_);
}

std::shared_ptr<const SourceFile> SharedPages::file() const {
  const MutexLock lock(mutex_);
  return file_;
}

void SharedPages::note_change(uint64_t larger_size) {
  const MutexLock lock(mutex_);
  ++changes_;
  is_outdated_ = true;
  indexed_size_ = std::max(indexed_size_, larger_size);
}

uint64_t SharedPages::changes() const {
  const MutexLock lock(mutex_);
  return changes_;
}

bool SharedPages::is_outdated() const {
  const MutexLock lock(mutex_);
  return is_outdated_;
}

bool SharedPages::is_known_size(uint64_t size) const {
  const MutexLock lock(mutex_);
  return size == least_size_ && size == most_size_ && size <= told_size_ && !is_busy_;
}

std::optional<uint64_t> SharedPages::outdated_size() const {
  const MutexLock lock(mutex_);
  if (!is_outdated_ && least_size_ == indexed_size_ && most_size_ == indexed_size_) return {};
  return std::max(most_size_, indexed_size_);
}

void SharedPages::add_hold(Hold::Kind kind, Caller caller, HandleId handle, uint64_t size) {
  // Nothing else ends the holds of an anonymous caller, which would pile up.
  std::erase_if(holds_, [&](const Hold& old) {
    return old.kind == kind && old.caller == caller && old.handle == handle && old.size == size;
  });
  holds_.push_back(Hold::begin(kind, caller, handle, size));
}

void SharedPages::end_holds(absl::FunctionRef<bool(const Hold&)> has_ended) {
  if (holds_.empty()) return;
  const SteadyClock::time_point now = SteadyClock::now();
  for (auto hold = holds_.begin(); hold != holds_.end();) {
    if (!has_ended(*hold) && !hold->has_expired(now)) {
      ++hold;
      continue;
    }
    if (hold->kind == Hold::kShortRead) most_size_ = std::min(most_size_, hold->size);
    hold = holds_.erase(hold);
    changed_.notify_all();
  }
}

// An anonymous caller is known only by the open file that it uses.
void SharedPages::end_holds_of(Reader reader) {
  end_holds([&](const Hold& hold) {
    return hold.caller == reader.caller &&
           (reader.caller != kAnonymous || (reader.handle != 0 && hold.handle == reader.handle));
  });
}

void SharedPages::note_release(HandleId handle) {
  const MutexLock lock(mutex_);
  end_holds([&](const Hold& hold) { return hold.handle == handle; });
  std::erase(have_waited_, handle);
  readers_.forget(handle);
}

bool SharedPages::has_holds() {
  const MutexLock lock(mutex_);
  end_old_holds();
  return !holds_.empty();
}

bool SharedPages::has_read_holds() const {
  return std::ranges::any_of(holds_, [](const Hold& hold) { return hold.is_for_read_request(); });
}

bool SharedPages::must_wait(uint64_t size, Step step) {
  end_old_holds();
  const bool disturbs_reads = step != Step::kTell || size > told_size_;
  return is_busy_ || std::ranges::any_of(holds_, [&](const Hold& hold) {
           if (hold.is_for_read_request()) return disturbs_reads;
           if (hold.kind == Hold::kSentRead) return false;  // See wait_for_copiers().
           // A READ that the file has shrunk under cannot be answered while a drop waits for it.
           return size > hold.size || (hold.kind == Hold::kReading && step == Step::kDropPages);
         });
}

// True if the step may be taken now. Otherwise it has waited, and the caller must think again.
bool SharedPages::take_turn(uint64_t size, Step step) {
  if (!must_wait(size, step)) return true;
  const size_t drops = step == Step::kDropPages ? 1 : 0;
  drops_waiting_ += drops;
  wait_a_moment();
  drops_waiting_ -= drops;
  return false;
}

// Holds end by the clock. A drop can wait for a stuck source, and says when it is over.
void SharedPages::wait_a_moment() { changed_.wait_for(mutex_, is_busy_ ? 1s : 1ms); }

void SharedPages::become_busy() {
  static thread_local const pid_t this_thread = ::gettid();
  is_busy_ = true;
  busy_thread_ = this_thread;
}

void SharedPages::become_free() {
  is_busy_ = false;
  changed_.notify_all();
}

void SharedPages::begin_era() {
  era_ = ++latest_era_;
  told_size_ = 0;
  reads_are_of_this_era_ = false;
  is_leased_ = false;
}

// While busy. Unlocks meanwhile.
bool SharedPages::drop_pages() {
  begin_era();
  filled_to_ = 0;
  drop_began_ = SteadyClock::now();
  const size_t earlier_refusals = refusals_.size();
  mutex_.unlock();
  const bool is_known = kernel_.drop_pages(id_);
  mutex_.lock();
  // The kernel has waited for every READ that it had made before.
  reads_are_of_this_era_ = true;
  refusals_.erase(refusals_.begin(), refusals_.begin() + static_cast<ptrdiff_t>(earlier_refusals));
  return is_known;
}

// Once take_turn() has allowed it. Unlocks meanwhile.
bool SharedPages::drop_pages_in_turn() {
  become_busy();
  const bool is_known = drop_pages();
  become_free();
  return is_known;
}

// While busy. Unlocks meanwhile.
bool SharedPages::store(uint64_t offset, std::span<const char> bytes) {
  filled_to_ = std::max(filled_to_, offset + bytes.size());
  mutex_.unlock();
  const bool is_stored = kernel_.store(id_, offset, bytes);
  mutex_.lock();
  return is_stored;
}

// While busy. Unlocks meanwhile.
void SharedPages::store_last_page(uint64_t size) {
  const uint64_t offset = (size - 1) / page_size() * page_size();
  std::vector<char> bytes(size - offset);
  const std::shared_ptr<const SourceFile> file = file_;
  const bool has_silent_readers = std::exchange(has_silent_readers_, false);
  if (!file) return;
  mutex_.unlock();
  if (has_silent_readers) std::this_thread::sleep_for(kSilentReaderHold);
  size_t count = 0;
  try {
    count = file->read(offset, bytes);
  } catch (...) {
    mutex_.lock();
    throw;
  }
  mutex_.lock();
  // If it has shrunk again, the next size that is told will follow.
  if (count == bytes.size() && store(offset, bytes)) least_size_ = size;
}

// A reader takes its pages first and the size second, so a page that has been dropped can still be
// read under a larger size. This waits after the drop, when no more readers can get such a page.
void SharedPages::wait_for_copiers(uint64_t size) {
  if (std::exchange(has_unheard_readers_, false)) {
    // These holds are over as soon as their threads sleep, or have had a turn on a CPU.
    for (const Caller thread : readers_.threads()) {
      holds_.push_back({Hold::kSentRead, thread, 0, 0, SteadyClock::now()});
    }
  }
  const auto may_copy = [&](const Hold& hold) {
    return hold.kind == Hold::kSentRead && hold.size < size;
  };
  for (end_old_holds(); std::ranges::any_of(holds_, may_copy); end_old_holds()) {
    changed_.wait_for(mutex_, 1ms);
  }
}

// A reply could raise the size too, but the kernel would show it before dropping the last page.
// False if a READ got in the way.
bool SharedPages::resize(uint64_t size) {
  become_busy();
  const absl::Cleanup done = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { become_free(); };
  most_size_ = std::max(most_size_, size);
  drop_pages();
  wait_for_copiers(size);
  if (has_read_holds() || most_size_ < size) return false;
  told_size_ = std::max(told_size_, size);
  if (size > least_size_) store_last_page(size);
  resized_at_ = SteadyClock::now();
  return true;
}

bool SharedPages::make_exact(Reader reader, uint64_t size, uint64_t as_of) {
  const MutexLock lock(mutex_);
  end_holds_of(reader);
  while (is_busy_ || is_outdated_ || is_leased_ || size > least_size_) {
    if (!take_turn(size, Step::kDropPages)) continue;
    if (is_passed_through_) {
      if (is_outdated_) kernel_.drop_attributes(id_);
    } else if (!resize(size)) {
      continue;
    }
    if (changes_ == as_of) {
      is_outdated_ = false;
      indexed_size_ = size;
    }
    // sendfile reads without asking for the size.
    if (!is_passed_through_) add_hold(Hold::kReading, reader.caller, reader.handle, size);
    return !is_passed_through_;
  }
  return false;
}

void SharedPages::drop() {
  const MutexLock lock(mutex_);
  while (!take_turn(0, Step::kDropPages)) continue;
  drop_pages_in_turn();
}

bool SharedPages::push(std::span<const char> bytes, uint64_t as_of) {
  const MutexLock lock(mutex_);
  if (is_busy_ || is_outdated_ || changes_ != as_of || least_size_ != bytes.size()) return false;
  become_busy();
  const bool is_stored = bytes.empty() || store(0, bytes);
  become_free();
  return is_stored;
}

// A reader that had to wait for others before each read would never catch up with a busy writer.
// So every other time, the file ends for it where the kernel has it.
bool SharedPages::may_end_early(const Telling& telling) {
  if (telling.reader == 0) return false;
  const bool has_waited = std::erase(have_waited_, telling.reader) > 0;
  if (telling.size <= most_size_ || least_size_ != most_size_ || is_busy_ || holds_.empty()) {
    return false;
  }
  if (!has_waited) have_waited_.push_back(telling.reader);
  return has_waited && !telling.is_lasting;
}

// The lease is for the size that the kernel has already, so nothing need be dropped or waited for.
// Its holder reads without asking, which is safe because one long hold stands for all those reads.
// The file's other readers stop asking too, and are left to wait_for_copiers().
bool SharedPages::grant_lease(const Telling& telling) {
  if (telling.reader == 0 || !readers_.is_streaming(telling.caller, telling.reader, least_size_) ||
      telling.is_lasting || !readers_.are_all_known(telling.openers)) {
    return false;
  }
  const bool is_recent =
      telling.size == least_size_ ||
      (telling.size > least_size_ && SteadyClock::now() < resized_at_ + kOldestSizeToLease);
  if (!is_recent || least_size_ != most_size_ || era_ > telling.era || drops_waiting_ > 0 ||
      must_wait(least_size_, Step::kTell)) {
    return false;
  }
  add_hold(Hold::kReading, telling.caller, telling.reader, least_size_);
  holds_.back().until += kLongestLease;
  told_size_ = std::max(told_size_, least_size_);
  readers_.restart(telling.caller, telling.reader);
  has_unheard_readers_ |= telling.openers > 1;
  return is_leased_ = true;
}

SharedPages::Told SharedPages::prepare_to_tell(const Telling& telling) {
  const MutexLock lock(mutex_);
  end_holds_of({telling.caller, telling.reader});
  if (grant_lease(telling)) return {least_size_, true};
  const uint64_t size = may_end_early(telling) ? least_size_ : telling.size;
  const bool ends_within_page = size % page_size() != 0;
  // Readers who come and go would otherwise keep a drop waiting for ever.
  while (telling.reader != 0 && drops_waiting_ > 0) wait_a_moment();
  const auto is_void = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return era_ > telling.era; };
  while (is_busy_ || !is_void() || size > least_size_) {
    // On hearing of any other size, the kernel clears the rest of the page that it ends in. That
    // must not hit bytes which a reader is copying.
    const bool may_clear_bytes = size < most_size_ && ends_within_page && filled_to_ > size;
    const bool needs_resize =
        file_ && !is_passed_through_ && (size > least_size_ || may_clear_bytes);
    if (!take_turn(size, needs_resize ? Step::kDropPages : Step::kTell)) continue;
    if (needs_resize) resize(size);  // This voids the reply, but for what `stat` reads from it.
    break;
  }
  has_silent_readers_ |= telling.is_lasting;
  if (telling.reader != 0 && !is_passed_through_) {
    add_hold(Hold::kReading, telling.caller, telling.reader, std::max(size, least_size_));
  }
  if (is_void()) return {size};
  if ((size != least_size_ || size != most_size_) && ends_within_page && !is_passed_through_) {
    add_hold(Hold::kToldSize, telling.caller, telling.reader, size);
  }
  least_size_ = std::min(least_size_, size);
  most_size_ = std::max(most_size_, size);
  told_size_ = std::max(told_size_, size);
  return {size};
}

bool SharedPages::invalidate(bool with_pages, bool is_forced) {
  const MutexLock lock(mutex_);
  // If the source is stuck, each further change would take another thread.
  if (invalidations_waiting_ >= kMostInvalidationsWaiting && is_busy_) return false;
  ++invalidations_waiting_;
  Step step = Step::kDropAttributes;
  do {
    // A page whose READ was refused gets only one more try, so it must not outlast its era.
    step = file_ && (with_pages || !refusals_.empty()) ? Step::kDropPages : Step::kDropAttributes;
  } while ((is_outdated_ || is_forced || is_busy_) && !take_turn(0, step));
  --invalidations_waiting_;
  if (!is_outdated_ && !is_forced) return true;
  if (step == Step::kDropAttributes) {
    begin_era();
    return kernel_.drop_attributes(id_);
  }
  return drop_pages_in_turn();
}

}  // namespace sievefs
