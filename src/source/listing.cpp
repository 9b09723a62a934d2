#include "sievefs/source/listing.h"

#include <absl/container/flat_hash_set.h>
#include <dirent.h>
#include <endian.h>

#include <algorithm>
#include <array>

namespace sievefs {
namespace {

// Most pairs are told apart by the eight bytes after what all names share, taken as a number.
void sort_by_name(std::vector<Listing::Entry>& entries) {
  if (entries.empty()) return;
  std::string_view shared = entries.front().name;
  for (const Listing::Entry& entry : entries) {
    if (entry.name.starts_with(shared)) continue;
    shared = {shared.begin(), std::ranges::mismatch(shared, entry.name).in1};
  }
  std::vector<std::pair<uint64_t, const Listing::Entry*>> order;
  order.reserve(entries.size());
  for (const Listing::Entry& entry : entries) {
    uint64_t bytes = 0;
    entry.name.copy(reinterpret_cast<char*>(&bytes), sizeof bytes, shared.size());
    order.emplace_back(be64toh(bytes), &entry);
  }
  std::ranges::sort(order, [](const auto& left, const auto& right) {
    return left.first != right.first ? left.first < right.first
                                     : left.second->name < right.second->name;
  });
  std::vector<Listing::Entry> sorted;
  sorted.reserve(entries.size());
  for (const auto& [key, entry] : order) sorted.push_back(*entry);
  entries = std::move(sorted);
}

bool is_special(uint8_t type) {
  return type == DT_FIFO || type == DT_SOCK || type == DT_CHR || type == DT_BLK;
}

// The next page of entries. False at the end.
template <typename Visit>
bool visit_page(const SourceFile& directory, std::span<char> buffer, const Visit& visit) {
  const size_t filled = directory.list(buffer).size();
  for (size_t at = 0; at < filled;) {
    const auto* record = reinterpret_cast<const dirent64*>(&buffer[at]);
    at += record->d_reclen;
    const std::string_view name = record->d_name;
    if (name != "." && name != "..") visit(Listing::Entry{name, record->d_type});
  }
  return filled > 0;
}

std::span<char> large_buffer() {
  alignas(dirent64) static thread_local std::array<char, 1 << 16> buffer;
  return buffer;
}

}  // namespace

Listing::Listing(const SourceFile& directory) {
  size_t count = 0;
  const auto keep = [&](const Entry& entry) {
    bytes_ += static_cast<char>(entry.type);
    bytes_.append(entry.name.data(), entry.name.size() + 1);
    ++count;
  };
  while (visit_page(directory, large_buffer(), keep)) ++pages_;
  entries_.reserve(count);
  for (size_t at = 0; at < bytes_.size(); at += entries_.back().name.size() + 2) {
    entries_.push_back({&bytes_[at + 1], static_cast<uint8_t>(bytes_[at])});
  }
  sort_by_name(entries_);
  // A name that is replaced during the listing can come twice.
  const auto same_name = [](const Entry& left, const Entry& right) {
    return left.name == right.name;
  };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), same_name), entries_.end());
}

bool Listing::is_bare() const { return std::ranges::all_of(entries_, is_special, &Entry::type); }

bool Listing::is_bare(const SourceFile& directory) {
  alignas(dirent64) std::array<char, 4096> buffer{};
  bool is_bare = true;
  const auto judge = [&](const Entry& entry) { is_bare &= is_special(entry.type); };
  while (is_bare && visit_page(directory, buffer, judge)) continue;
  return is_bare;
}

bool Listing::pass_names(const SourceFile& directory, std::span<const std::string> names,
                         size_t most_pages) {
  absl::flat_hash_set<std::string_view> missing(names.begin(), names.end());
  const auto strike_off = [&](const Entry& entry) { missing.erase(entry.name); };
  directory.seek(0, SEEK_SET);
  for (size_t page = 0; page < most_pages && !missing.empty(); ++page) {
    if (!visit_page(directory, large_buffer(), strike_off)) break;
  }
  return missing.empty();
}

bool Listing::contains(std::string_view name) const {
  return std::ranges::binary_search(entries_, name, {}, &Entry::name);
}

}  // namespace sievefs
