#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <list>
#include <memory>

#include "sievefs/base/mutex.h"
#include "sievefs/codecs/decoding.h"
#include "sievefs/records/member.h"
#include "sievefs/records/opening.h"
#include "sievefs/records/shelf.h"

namespace sievefs {

// Gives decoded members a size and random access, in bounded memory for a whole mount. It keeps
// recent blocks of text, decoders that readers have left in mid-stream, and copies of decoders at
// intervals. Safe to share between threads. Calls throw Error, naming the member.
class TextCache {
 public:
  // What only a pass over the whole text shows.
  struct Survey {
    uint64_t size = 0;
    char last = '\n';
    bool ends_in_quotes = false;
  };

  // Makes that pass once for each version of a member, and each way to read it.
  Survey survey(const Member& member, const Opening& opening);

  // Fills all of `buffer`. `size` is the survey's.
  void read(const Member& member, uint64_t size, uint64_t offset, std::span<char> buffer);

  // Lets go of what nobody has used for some minutes.
  void tidy();

 private:
  using Block = std::shared_ptr<const std::string>;

  static TextId identify(const Member& member);
  Survey make_survey(const Member& member, const Opening& opening, TextId text);
  Block find_block(const Member& member, uint64_t size, const TextPlace& place);
  std::unique_ptr<Decoding> claim_decoder(const TextPlace& place)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  size_t advance(const Member& member, TextId text, Decoding& decoding, std::span<char> buffer);

  Mutex mutex_;
  Condition progressed_;
  absl::flat_hash_map<std::pair<TextId, uint64_t>, Survey> surveys_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<TextId> being_surveyed_ ABSL_GUARDED_BY(mutex_);
  size_t fetched_surveys_ ABSL_GUARDED_BY(mutex_) = 0;    // Those of them that are in memory.
  std::list<TextPlace> at_work_ ABSL_GUARDED_BY(mutex_);  // Where the decoders in use stand.
  Shelf<Block> blocks_ ABSL_GUARDED_BY(mutex_){256};
  Shelf<std::unique_ptr<Decoding>> parked_ ABSL_GUARDED_BY(mutex_){256};
  Shelf<std::unique_ptr<Decoding>> marks_ ABSL_GUARDED_BY(mutex_){512};
};

}  // namespace sievefs
