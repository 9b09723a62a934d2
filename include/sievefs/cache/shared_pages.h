#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/cache/hold.h"
#include "sievefs/cache/kernel.h"
#include "sievefs/cache/readers.h"
#include "sievefs/source/source_file.h"

namespace sievefs {

// The kernel's copy of one file: the pages and the size that all of its readers share.
//
// The kernel fills the rest of a page with zeros wherever a file ends, and those become visible if
// its size is ever beyond them. So every size that it is told and every READ goes through here, and
// the two are kept in step. docs/internals.md, "A file that changes size", gives the protocol.
//
// Safe to share between threads. Calls throw Error if the source cannot be read.
class SharedPages {
 public:
  struct Reader {
    Caller caller = kAnonymous;
    HandleId handle = 0;
  };

  // If the file has changed since the kernel's copy was made, `size` is the largest that the kernel
  // may have been told.
  SharedPages(Kernel& kernel, NodeId id, uint64_t size, bool is_outdated);

  // For as long as the node is open. The caller of detach() closes the file that it returns.
  void attach(std::shared_ptr<const SourceFile> file, bool is_passed_through);
  std::shared_ptr<const SourceFile> detach();
  std::shared_ptr<const SourceFile> file() const;

  // The bytes have changed. None of these three waits.
  void note_change(uint64_t larger_size);
  uint64_t changes() const;
  bool is_outdated() const;

  // For an opener: brings the kernel's size and pages up to the version that the file had when
  // changes() gave `as_of`. True if it dropped the pages to do so.
  bool make_exact(Reader reader, uint64_t size, uint64_t as_of);

  // For an opener who must not see the pages that the kernel has.
  void drop();

  // Gives the kernel the whole file, unless it has changed. False if the kernel does not have it.
  bool push(std::span<const char> bytes, uint64_t as_of);

  // An era ends whenever we drop something of a file's, which voids all the replies about it that
  // are on their way. Eras are counted over all files.
  static uint64_t latest_era() { return latest_era_; }

  struct Telling {
    Caller caller = kAnonymous;
    uint64_t size = 0;
    uint64_t era = 0;         // The latest, from before the size was found out.
    bool is_lasting = false;  // The kernel will not ask again before each read.
    HandleId reader = 0;      // Set if it asks in order to read.
    size_t openers = 0;       // Of the file; only if `reader` is set.
  };

  // One who streams a changing file may keep its size for so long, rather than ask before
  // each read.
  static constexpr std::chrono::milliseconds kLease{4};

  struct Told {
    uint64_t size = 0;
    bool has_lease = false;
  };

  // Must come before any reply that holds this node's attributes. Returns what to put in it.
  Told prepare_to_tell(const Telling& telling);

  // For a reply that cannot wait: whether the size needs no preparing.
  bool is_known_size(uint64_t size) const;

  // Answers a READ by calling `reply`, which says whether the kernel took the bytes. Returns false,
  // with no call, if the READ must fail so that the kernel sends it again.
  bool read(Reader reader, uint64_t offset, std::span<char> buffer,
            absl::FunctionRef<bool(size_t count)> reply);

  // Whether a READ may bypass read(), provided that it is answered in full.
  bool allows_full_read(Reader reader, uint64_t offset, size_t size);

  // Everything that was asked through this open file has been answered.
  void note_release(HandleId handle);

  // For the invalidator. It leaves out what an opener has done already, unless it is `forced`.
  // False if the kernel does not know the node.
  bool invalidate(bool with_pages, bool is_forced);

  // Whether this object is still needed even though nobody uses the node.
  bool has_holds();

  // Once it is not: what to construct the next one from. Nothing if the kernel's copy is current.
  std::optional<uint64_t> outdated_size() const;

 private:
  // The pages of a READ that we failed. Any READ of them that follows was made after that.
  struct Refusal {
    uint64_t begin;
    uint64_t end;
    uint64_t era;
  };

  enum class Step : uint8_t { kTell, kDropAttributes, kDropPages };
  enum class ShortRead : uint8_t { kSend, kRefuse, kWait };

  void add_hold(Hold::Kind kind, Caller caller, HandleId handle, uint64_t size)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_holds(absl::FunctionRef<bool(const Hold&)> has_ended)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_holds_of(Reader reader) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void end_old_holds() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { end_holds_of({}); }
  bool has_read_holds() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool must_wait(uint64_t size, Step step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool take_turn(uint64_t size, Step step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool may_end_early(const Telling& telling) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool grant_lease(const Telling& telling) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void wait_a_moment() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void begin_era() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool drop_pages() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool drop_pages_in_turn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void wait_for_copiers(uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool resize(uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void store_last_page(uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool store(uint64_t offset, std::span<const char> bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void become_busy() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void become_free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  uint64_t visible_end(uint64_t offset, uint64_t end) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void note_answer(Reader reader, uint64_t offset, uint64_t end)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ShortRead judge_short_read(Reader reader, uint64_t offset, size_t size, uint64_t end,
                             SteadyClock::duration waited) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void note_short_read(Reader reader, size_t size, uint64_t end)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  static inline std::atomic<uint64_t> latest_era_ = 1;

  Kernel& kernel_;
  const NodeId id_;

  // Never held while the source is read, or during a call that can wait for a READ.
  mutable Mutex mutex_;
  Condition changed_;

  std::shared_ptr<const SourceFile> file_ ABSL_GUARDED_BY(mutex_);
  bool is_passed_through_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_silent_readers_ ABSL_GUARDED_BY(mutex_);  // They read without asking, so have no holds.
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;     // Someone is dropping or storing pages.

  bool is_outdated_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t indexed_size_ ABSL_GUARDED_BY(mutex_);  // While outdated, the largest that it has been.

  // We never learn which replies the kernel has applied, so its size is known only to lie between
  // the first two.
  uint64_t least_size_ ABSL_GUARDED_BY(mutex_);
  uint64_t most_size_ ABSL_GUARDED_BY(mutex_);
  uint64_t filled_to_ ABSL_GUARDED_BY(mutex_);  // Its pages hold nothing but zeros beyond this.

  uint64_t era_ ABSL_GUARDED_BY(mutex_) = 1;
  uint64_t told_size_ ABSL_GUARDED_BY(mutex_);  // The largest in this era.
  bool reads_are_of_this_era_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<Refusal> refusals_ ABSL_GUARDED_BY(mutex_);

  Readers readers_ ABSL_GUARDED_BY(mutex_);
  SteadyClock::time_point resized_at_ ABSL_GUARDED_BY(mutex_);
  bool is_leased_ ABSL_GUARDED_BY(mutex_) = false;            // In this era.
  bool has_unheard_readers_ ABSL_GUARDED_BY(mutex_) = false;  // They may have used another's lease.

  std::vector<Hold> holds_ ABSL_GUARDED_BY(mutex_);
  std::vector<HandleId> have_waited_ ABSL_GUARDED_BY(mutex_);  // For others, at their last read.
  SteadyClock::time_point drop_began_ ABSL_GUARDED_BY(mutex_);
  pid_t busy_thread_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t drops_waiting_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t invalidations_waiting_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sievefs
