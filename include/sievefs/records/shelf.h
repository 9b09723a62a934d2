#pragma once

#include <absl/numeric/int128.h>

#include <list>
#include <map>
#include <utility>

#include "sievefs/base/mutex.h"

namespace sievefs {

using TextId = absl::uint128;                   // Stands for one version of a member.
using TextPlace = std::pair<TextId, uint64_t>;  // With an offset in its text.

// Holds values by their place in a text. When full, it drops the one that was used longest ago.
template <typename Value>
class Shelf {
 public:
  struct Item {
    TextPlace place;
    Value value;
    SteadyClock::time_point used;
  };

  explicit Shelf(size_t room) : room_(room) {}

  // The item at this place or nearest before it, in the same text. Null if there is none.
  const Item* find(const TextPlace& place) {
    auto found = by_place_.upper_bound(place);
    if (found == by_place_.begin() || (--found)->first.first != place.first) return nullptr;
    found->second->used = SteadyClock::now();
    by_use_.splice(by_use_.end(), by_use_, found->second);
    return &*found->second;
  }

  void put(const TextPlace& place, Value value) {
    if (by_place_.contains(place)) return;
    if (by_use_.size() == room_) take(by_use_.front().place);
    by_place_[place] = by_use_.insert(by_use_.end(), {place, std::move(value), SteadyClock::now()});
  }

  Value take(const TextPlace& place) {
    const auto item = by_place_.extract(place).mapped();
    Value value = std::move(item->value);
    by_use_.erase(item);
    return value;
  }

  void drop_unused_since(SteadyClock::time_point time) {
    while (!by_use_.empty() && by_use_.front().used < time) take(by_use_.front().place);
  }

 private:
  const size_t room_;
  std::list<Item> by_use_;
  std::map<TextPlace, typename std::list<Item>::iterator> by_place_;
};

}  // namespace sievefs
