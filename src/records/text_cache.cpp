#include "sievefs/records/text_cache.h"

#include <absl/cleanup/cleanup.h>
#include <absl/hash/hash.h>
#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "sievefs/base/parallel.h"
#include "sievefs/records/member_text.h"

namespace sievefs {
namespace {

constexpr size_t kBlock = 256 << 10;
constexpr uint64_t kKeptBeforeTarget = 128 * kBlock;  // For those who read backwards, as tac does.
constexpr size_t kMostSurveys = 1'000'000;

// Copies lie further apart the further they are in, so that even a huge text has only hundreds.
uint64_t mark_spacing(uint64_t position) {
  return std::bit_floor(std::max<uint64_t>(4 << 20, position / 32));
}

// Hashes everything other than the text that a survey depends on.
uint64_t hash_survey_parameters(const Opening& opening) {
  const CsvDialects& dialects = opening.syntax.dialects;
  return absl::HashOf(opening.body_start, opening.syntax.kind, dialects.candidates,
                      dialects.preferred, dialects.stated_delimiter.value_or(0),
                      dialects.quote.value_or(0), dialects.escape);
}

}  // namespace

TextId TextCache::identify(const Member& member) {
  const FileVersion file = get_version(member.check_unchanged());
  const std::string version = fmt::format("{} {}.{} {}.{} {} {}", file.size, file.mtime.seconds,
                                          file.mtime.nanos, file.ctime->seconds, file.ctime->nanos,
                                          member.piece().version.inode, member.piece().path);
  const XXH128_hash_t hash = XXH3_128bits(version.data(), version.size());
  return absl::MakeUint128(hash.high64, hash.low64);
}

// Fills `buffer`, but for the end of the text, and leaves marks on the way.
size_t TextCache::advance(const Member& member, TextId text, Decoding& decoding,
                          std::span<char> buffer) {
  return decode(decoding, member, buffer, [&] {
    const uint64_t position = decoding.position();
    if (position < mark_spacing(position)) return;
    const MutexLock lock(mutex_);
    const auto* mark = marks_.find({text, position});
    if (mark != nullptr && position - mark->place.second < mark_spacing(position)) return;
    if (auto copy = decoding.copy()) marks_.put({text, position}, std::move(copy));
  });
}

TextCache::Survey TextCache::make_survey(const Member& member, const Opening& opening,
                                         TextId text) {
  static thread_local std::vector<char> block(kBlock);
  Decoding decoding;
  RecordScanner scanner(opening.syntax);
  Survey survey;
  while (const size_t count = advance(member, text, decoding, block)) {
    const uint64_t before_body =
        opening.body_start - std::min<uint64_t>(opening.body_start, survey.size);
    if (opening.syntax.kind == Syntax::Kind::kCsv && before_body < count) {
      scanner.skip(std::string_view(block.data(), count).substr(before_body));
    }
    survey.size += count;
    survey.last = block[count - 1];
  }
  survey.ends_in_quotes = scanner.is_in_quotes();
  member.check_unchanged();
  return survey;
}

TextCache::Survey TextCache::survey(const Member& member, const Opening& opening) {
  const TextId text = identify(member);
  const std::pair key(text, hash_survey_parameters(opening));
  const size_t fetched = member.is_in_memory() ? 1 : 0;
  {
    const MutexLock lock(mutex_);
    // The fetcher has many more threads than there are CPUs, and each decoder takes memory.
    while (being_surveyed_.contains(text) || fetched_surveys_ + fetched > cpu_count()) {
      progressed_.wait(mutex_);
    }
    const auto known = surveys_.find(key);
    if (known != surveys_.end()) return known->second;
    being_surveyed_.insert(text);
    fetched_surveys_ += fetched;
  }
  const absl::Cleanup let_others_go = [&] {
    const MutexLock lock(mutex_);
    being_surveyed_.erase(text);
    fetched_surveys_ -= fetched;
    progressed_.notify_all();
  };
  const Survey survey = make_survey(member, opening, text);
  const MutexLock lock(mutex_);
  if (surveys_.size() == kMostSurveys) surveys_.clear();
  return surveys_[key] = survey;
}

// The decoder that stands nearest before this place. Null if that one is in use: the kernel sends
// several READs at once, and the later ones must not start again from the top.
std::unique_ptr<Decoding> TextCache::claim_decoder(const TextPlace& place) {
  const auto* parked = parked_.find(place);
  const auto* mark = marks_.find(place);
  const TextPlace top(place.first, 0);
  const TextPlace nearest =
      std::max(parked != nullptr ? parked->place : top, mark != nullptr ? mark->place : top);
  const auto is_nearer = [&](const TextPlace& other) { return nearest <= other && other <= place; };
  if (std::ranges::any_of(at_work_, is_nearer)) return nullptr;
  if (parked != nullptr && parked->place == nearest) return parked_.take(nearest);
  return mark != nullptr ? mark->value->copy() : std::make_unique<Decoding>();
}

TextCache::Block TextCache::find_block(const Member& member, uint64_t size,
                                       const TextPlace& place) {
  const auto& [text, target] = place;
  std::unique_ptr<Decoding> decoding;
  std::list<TextPlace>::iterator work;
  {
    const MutexLock lock(mutex_);
    for (;; progressed_.wait(mutex_)) {
      const auto* kept = blocks_.find(place);
      if (kept != nullptr && kept->place == place) return kept->value;
      decoding = claim_decoder(place);
      if (decoding) break;
    }
    work = at_work_.emplace(at_work_.end(), text, decoding->position());
  }
  const absl::Cleanup let_others_go = [&] {
    const MutexLock lock(mutex_);
    at_work_.erase(work);
    progressed_.notify_all();
  };
  for (std::shared_ptr<std::string> block;;) {
    const uint64_t begin = decoding->position();
    if (!block) block = std::make_shared<std::string>();
    block->resize(std::min(kBlock - begin % kBlock, size - begin));
    if (advance(member, text, *decoding, *block) < block->size()) member.fail_as_changed();
    const MutexLock lock(mutex_);
    work->second = decoding->position();
    progressed_.notify_all();
    if (begin % kBlock != 0 || begin + kKeptBeforeTarget < target) continue;
    blocks_.put({text, begin}, block);
    if (begin == target) {
      if (work->second < size) parked_.put(*work, std::move(decoding));
      return block;
    }
    block.reset();
  }
}

void TextCache::read(const Member& member, uint64_t size, uint64_t offset, std::span<char> buffer) {
  const TextId text = identify(member);
  while (!buffer.empty()) {
    const Block block = find_block(member, size, {text, offset - offset % kBlock});
    const size_t count = block->copy(buffer.data(), buffer.size(), offset % kBlock);
    offset += count;
    buffer = buffer.subspan(count);
  }
}

void TextCache::tidy() {
  const SteadyClock::time_point since = SteadyClock::now() - std::chrono::minutes(5);
  const MutexLock lock(mutex_);
  blocks_.drop_unused_since(since);
  parked_.drop_unused_since(since);
}

}  // namespace sievefs
