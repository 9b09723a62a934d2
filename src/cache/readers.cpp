#include "sievefs/cache/readers.h"

#include <algorithm>
#include <ranges>

namespace sievefs {
namespace {

constexpr uint64_t kShortestStreak = 128 << 10;

// READs that are sent together can arrive in any order, and dropped pages are read again.
constexpr uint64_t kNear = 1 << 20;

}  // namespace

Readers::Reader& Readers::find(Caller caller, HandleId handle) {
  const auto known = std::ranges::find(readers_, handle, &Reader::handle);
  if (known == readers_.end()) return readers_.emplace_back(Reader{caller, handle});
  known->has_several_threads |= caller != known->caller;
  return *known;
}

void Readers::note_read(Caller caller, HandleId handle, uint64_t offset, uint64_t end) {
  Reader& reader = find(caller, handle);
  const bool goes_on = offset <= reader.reached + kNear && reader.reached <= offset + kNear;
  reader.streak = goes_on ? reader.streak + (end - offset) : 0;
  reader.reached = end;
}

void Readers::forget(HandleId handle) {
  std::erase_if(readers_, [&](const Reader& reader) { return reader.handle == handle; });
}

bool Readers::are_all_known(size_t handles) const {
  return readers_.size() == handles && std::ranges::none_of(readers_, [&](const Reader& reader) {
           return reader.has_several_threads || (reader.caller == kAnonymous && handles > 1);
         });
}

std::vector<Caller> Readers::threads() const {
  return readers_ | std::views::transform(&Reader::caller) | std::ranges::to<std::vector>();
}

bool Readers::is_streaming(Caller caller, HandleId handle, uint64_t size) {
  const Reader& reader = find(caller, handle);
  return reader.streak >= kShortestStreak && reader.reached + kNear < size;
}

}  // namespace sievefs
