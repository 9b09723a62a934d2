#pragma once

#include <memory>
#include <vector>

#include "sievefs/records/members.h"

namespace sievefs {

// Fetches that are ordered together. Small members that share a directory can then share a check,
// too: a ListingCheck, once all of them have been read. For one thread.
class FetchRound {
 public:
  explicit FetchRound(std::shared_ptr<const Members> members) : members_(std::move(members)) {}

  // Whether so many members are enough for any of them to share a check.
  static bool is_worth_listings(const Members& members, size_t count);

  // For a member of which this is all that is read. The result must not be asked for before send().
  ChunkErrand add(const Piece& piece, Members::Range range, Fetcher::Share share);

  // Any other fetch, which keeps its place in the order.
  void add(ChunkErrand errand) { entries_.push_back({std::move(errand), nullptr}); }

  // Hands them to the fetcher.
  void send() &&;

 private:
  struct Slot;
  struct Entry {
    ChunkErrand errand;
    std::shared_ptr<Slot> slot;  // Only for a small member.
  };

  void join_siblings();

  const std::shared_ptr<const Members> members_;
  std::vector<Entry> entries_;
};

}  // namespace sievefs
