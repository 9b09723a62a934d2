#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "sievefs/base/error.h"
#include "sievefs/index/examiner.h"
#include "sievefs/index/index.h"
#include "sievefs/index/look_order.h"
#include "sievefs/index/recheck.h"

namespace sievefs {

// Hears what one look at a directory leads to.
class LookListener {
 public:
  virtual ~LookListener() = default;

  // Another look is needed. `is_news` says that something was seen to have changed there, and not
  // just that it is next in a walk. The tree is locked, so that nobody can see the change before
  // the work that it calls for is on record.
  virtual void follow_up(Recheck next, bool is_news) = 0;

  // A file with several names may have changed, or has lost one. The tree is locked.
  virtual void hard_link_touched(const FileStat& /*stat*/, Write /*write*/) {}
  virtual void hard_link_lost(const FileIdentity& /*file*/) {}

  // The directory's rules must be read again at `due`. The tree is locked.
  virtual void rules_deferred(SteadyClock::time_point /*due*/) {}

  // Some more entries have been examined. Called from several threads.
  virtual void examined(size_t /*entries*/, const ScanSummary& /*summary*/) {}
};

// The only writer of an index: it looks at one directory of the source, and makes the index agree.
// It trusts nothing but what the source says now, so the order of events cannot matter. Safe to
// share between threads.
//
// There is one rule for a call that fails. The entry or directory that it was about is marked with
// the error, and keeps all that was known of it. The next look that succeeds takes the mark away.
class Scanner {
 public:
  // Told the number of entries seen so far, by one scanning thread at a time.
  using Progress = std::function<void(uint64_t)>;

  Scanner(const Examiner::Context& context, Index& index, unsigned threads)
      : context_(context), index_(index), threads_(threads) {}

  // Returns the error, if a name that was only a guess could not be examined.
  std::optional<Error> look(const Recheck& recheck, LookListener& listener);

  // Whether one of its names can decide about the others.
  bool holds_rules(const Recheck& recheck) const;

  // Looks at a directory and all below it, on all threads.
  ScanSummary scan(const std::string& path, const Progress& progress = {});

 private:
  class Look;

  const Examiner::Context context_;
  Index& index_;
  const unsigned threads_;
  LookOrder order_;
  std::atomic<unsigned> listings_under_way_ = 0;
};

// Whether the directory is `parent` or one above it, reached again through a link.
bool closes_loop(const Tree& tree, NodeId parent, const Finding& found);

}  // namespace sievefs
