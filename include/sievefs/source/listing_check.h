#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/base/mutex.h"
#include "sievefs/source/listing.h"

namespace sievefs {

// Learns the attributes of many files that have just been read from a listing of their directory,
// which spares a request for each. It knows where that pays from the listings of earlier scans.
// Safe to share between threads.
//
// It is for filesystems on which a read outdates the file's cached attributes. If those can then be
// had without waiting, the listing has brought new ones.
class ListingCheck {
 public:
  // To be called as soon as the directory has been listed.
  void note_listing(const SourceFile& directory, const Listing& listing);

  // False if no directory is suitable, or this source's listings have proved to bring nothing.
  bool is_in_use() const { return has_directories_ && tries_in_vain_ < kMostTriesInVain; }

  // What it takes to check so many files there. Nothing if single checks are less work for the
  // server.
  std::optional<size_t> round_trips(std::string_view directory, size_t files) const;

  // The attributes of these names, as the server has given them since this call began. Nothing if
  // the listing has not brought them all. Throws Error.
  std::optional<std::vector<FileStat>> stat_all(const OpenFile& directory,
                                                std::span<const std::string> names);

 private:
  static constexpr unsigned kMostTriesInVain = 3;  // In a row.

  std::optional<FileStat> stat_if_at_hand(const SourceFile& directory, const char* name);
  void forget(std::string_view directory);

  struct Cost {
    uint16_t entries = 0;
    uint16_t pages = 0;
  };

  std::atomic<bool> has_directories_ = false;
  std::atomic<unsigned> tries_in_vain_ = 0;

  // By a hash of the path, since a mistake costs only time.
  mutable Mutex mutex_;
  absl::flat_hash_map<size_t, Cost> costs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace sievefs
