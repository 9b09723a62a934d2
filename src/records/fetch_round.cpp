#include "sievefs/records/fetch_round.h"

#include "sievefs/records/small_fetch.h"

namespace sievefs {
namespace {

// Single checks come many at once, so that only a large round can hide the turns of a listing.
bool hides(size_t fetches, size_t round_trips) {
  return fetches >= round_trips * Fetcher::kMostThreads;
}

using Chunks = std::shared_ptr<std::vector<ChunkPtr>>;

}  // namespace

struct FetchRound::Slot {
  std::shared_ptr<SmallFetch> fetch;

  // The check that it shares, if any, and its place among the results.
  std::shared_ptr<Errand<Chunks>> check;
  size_t position = 0;
  bool is_last = false;

  ChunkPtr finish() const {
    if (!check) return fetch->fetch_alone();
    const Chunks chunks = check->result();
    return chunks ? std::move((*chunks)[position]) : nullptr;
  }
};

bool FetchRound::is_worth_listings(const Members& members, size_t count) {
  return hides(count, 2) && members.source().listing_check().is_in_use();
}

ChunkErrand FetchRound::add(const Piece& piece, Members::Range range, Fetcher::Share share) {
  const auto slot = std::make_shared<Slot>();
  slot->fetch = std::make_shared<SmallFetch>(members_, piece, range, std::move(share));
  entries_.push_back({std::make_shared<Errand<ChunkPtr>>([slot] { return slot->finish(); }), slot});
  return entries_.back().errand;
}

void FetchRound::join_siblings() {
  absl::flat_hash_map<std::string_view, std::vector<Slot*>> by_directory;
  for (const Entry& entry : entries_) {
    if (entry.slot && entry.slot->fetch->can_share_a_check()) {
      by_directory[entry.slot->fetch->directory()].push_back(entry.slot.get());
    }
  }
  for (const auto& [directory, slots] : by_directory) {
    const auto round_trips =
        members_->source().listing_check().round_trips(directory, slots.size());
    if (!round_trips || !hides(entries_.size(), *round_trips)) continue;
    std::vector<std::shared_ptr<SmallFetch>> fetches;
    for (Slot* slot : slots) {
      slot->position = fetches.size();
      fetches.push_back(slot->fetch);
    }
    const auto check = std::make_shared<Errand<Chunks>>([fetches = std::move(fetches)] {
      return std::make_shared<std::vector<ChunkPtr>>(SmallFetch::check_together(fetches));
    });
    for (Slot* slot : slots) slot->check = check;
    slots.back()->is_last = true;
  }
}

// A shared check is queued behind the last of its reads, so that it waits for little.
void FetchRound::send() && {
  if (is_worth_listings(*members_, entries_.size())) join_siblings();
  Fetcher& fetcher = members_->fetcher();
  for (const auto& [errand, slot] : entries_) {
    if (!slot || !slot->check) {
      fetcher.order(errand);
    } else {
      fetcher.order(std::shared_ptr<SmallFetch::Reading>(slot->fetch, &slot->fetch->reading()));
      if (slot->is_last) fetcher.order(slot->check);
    }
  }
}

}  // namespace sievefs
