#include "sievefs/splits/content_index.h"

#include <algorithm>
#include <map>

#include "sievefs/base/parallel.h"
#include "sievefs/records/member.h"
#include "sievefs/splits/decoded_text.h"

namespace sievefs {
namespace {

bool is_single_line(std::string_view head, uint64_t size) {
  return size <= head.size() && !head.substr(0, size - 1).contains('\n');
}

}  // namespace

void ContentIndex::build_index() {
  if (std::exchange(is_built_, true)) return;
  const std::vector<History::Row>& rows = plan_.history().rows;
  for (EarlierPlan::FileId id = 0; id < rows.size(); ++id) {
    if (rows[id].fingerprint && rows[id].fingerprint->size > 0) file_ids_.push_back(id);
  }
  std::ranges::stable_sort(file_ids_, {}, [&](auto id) { return *rows[id].fingerprint; });
  for (const EarlierPlan::FileId id : file_ids_) {
    fingerprints_.push_back(*rows[id].fingerprint);
    head_sizes_.set(std::min<uint64_t>(fingerprints_.back().size, Fingerprint::kHeadBytes));
  }
}

// The distinct sizes, in ascending order, of the held texts whose head is a prefix of `head`.
std::vector<uint64_t> ContentIndex::find_candidate_sizes(std::string_view head) const {
  std::vector<uint64_t> sizes;
  uint64_t crc = 0;
  size_t hashed_size = 0;
  for (size_t head_size = 1; head_size <= head.size(); ++head_size) {
    if (!head_sizes_[head_size]) continue;
    crc = extend_crc(crc, head.substr(hashed_size, head_size - hashed_size));
    hashed_size = head_size;
    for (uint64_t min_size = head_size;; min_size = sizes.back() + 1) {
      const auto next = std::ranges::lower_bound(fingerprints_, Fingerprint{crc, min_size, 0});
      if (next == fingerprints_.end() || next->head_crc != crc ||
          std::min<uint64_t>(next->size, Fingerprint::kHeadBytes) != head_size) {
        break;
      }
      sizes.push_back(next->size);
    }
  }
  return sizes;
}

ContentMatches ContentIndex::search_file(const Piece& file) const {
  ContentMatches matches;
  std::string head;
  matches.is_decoded = stream_decoded_text(source_, file, 0, Fingerprint::kHeadBytes,
                                           [&](std::string_view text) { head += text; });
  const std::vector<uint64_t> sizes = find_candidate_sizes(head);
  if (sizes.empty()) return matches;

  const uint64_t head_crc = extend_crc(0, head);
  auto next_size = sizes.begin();
  Fingerprint prefix;
  stream_decoded_text(source_, file, 0, sizes.back() + 1, [&](std::string_view text) {
    while (!text.empty()) {
      const uint64_t limit = next_size == sizes.end() ? text.size() : *next_size - prefix.size;
      const std::string_view part = text.substr(0, limit);
      text.remove_prefix(part.size());
      prefix.crc = extend_crc(prefix.crc, part);
      prefix.size += part.size();
      if (next_size == sizes.end() || prefix.size < *next_size) continue;
      ++next_size;
      prefix.head_crc = prefix.size < head.size() ? prefix.crc : head_crc;
      const auto equal = std::ranges::equal_range(fingerprints_, prefix);
      if (equal.empty()) continue;
      matches.prefixes.push_back(
          {std::span(file_ids_).subspan(equal.begin() - fingerprints_.begin(), equal.size()),
           prefix.size, part.back() == '\n' || part.back() == '\r',
           is_single_line(head, prefix.size)});
    }
  });
  for (HeldPrefix& held : matches.prefixes) held.has_more_text = prefix.size > held.size;
  return matches;
}

std::vector<ContentMatches> ContentIndex::find_matches(std::span<const Piece> files,
                                                       unsigned thread_count) {
  build_index();
  std::vector<ContentMatches> results(files.size());
  if (fingerprints_.empty()) return results;
  parallel_for(
      files.size(), files.size() / thread_count / 64 + 1,
      [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
          const auto cached = std::as_const(cache_).find(std::string(files[i].path));
          const bool is_cached =
              cached != cache_.cend() && cached->second.version == files[i].version;
          results[i] = is_cached ? cached->second.matches : search_file(files[i]);
        }
      },
      thread_count);
  for (size_t i = 0; i < files.size(); ++i) {
    cache_[std::string(files[i].path)] = {files[i].version, results[i]};
  }
  return results;
}

void ContentIndex::evict_unused() {
  for (auto entry = cache_.begin(); entry != cache_.end();) {
    const auto current = entry++;
    if (!std::exchange(current->second.is_used, false)) cache_.erase(current);
  }
}

ContentMatches ContentIndex::find_matches_by_ends(
    const Piece& file, std::span<const EarlierPlan::FileId> candidates) const {
  // The text is decoded once, and each range that a hash covers is kept, by offset and size.
  std::map<std::pair<uint64_t, size_t>, std::string> ranges;
  uint64_t max_held_size = 0;
  for (const EarlierPlan::FileId id : candidates) {
    for (const Piece& piece : plan_.get_pieces(id, {})) {
      hash_range_ends(piece.offset, piece.length, [&](uint64_t offset, std::span<char> buffer) {
        ranges.try_emplace({offset, buffer.size()});
      });
      max_held_size = std::max(max_held_size, piece.end());
    }
  }
  ContentMatches matches;
  uint64_t text_size = 0;
  matches.is_decoded =
      stream_decoded_text(source_, file, 0, max_held_size + 1, [&](std::string_view text) {
        for (auto& [range, bytes] : ranges) {
          const uint64_t next_offset = range.first + bytes.size();
          if (range.first >= text_size + text.size()) break;
          if (bytes.size() == range.second) continue;
          bytes += text.substr(next_offset - text_size, range.second - bytes.size());
        }
        text_size += text.size();
      });

  const auto has_same_ends = [&](const Piece& piece) {
    const auto read = [&](uint64_t offset, std::span<char> buffer) {
      ranges.at({offset, buffer.size()}).copy(buffer.data(), buffer.size());
    };
    return piece.end() <= text_size &&
           hash_range_ends(piece.offset, piece.length, read) == piece.ends;
  };
  for (const EarlierPlan::FileId& id : candidates) {
    if (!std::ranges::all_of(plan_.get_pieces(id, {}), has_same_ends)) continue;
    const uint64_t size = plan_.get_held_size(id);
    matches.prefixes.push_back(
        {.held_files = {&id, 1}, .size = size, .has_more_text = text_size > size});
  }
  return matches;
}

}  // namespace sievefs
