#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sievefs/source/source_file.h"

namespace sievefs {

// The names in a directory, less "." and "..", in byte order.
class Listing {
 public:
  struct Entry {
    std::string_view name;  // A NUL follows it.
    uint8_t type = 0;       // A DT_ value; DT_UNKNOWN where the filesystem keeps none.
  };

  // Reads a directory that has just been opened. Throws Error.
  explicit Listing(const SourceFile& directory);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  const std::vector<Entry>& entries() const { return entries_; }
  bool contains(std::string_view name) const;

  // How many calls it took to reach the last name.
  size_t pages() const { return pages_; }

  // Reads a directory from its start until it has passed all of these names. False if they are not
  // on its first `most_pages` pages.
  static bool pass_names(const SourceFile& directory, std::span<const std::string> names,
                         size_t most_pages);

  // Whether it has nothing but devices, sockets and FIFOs. The second reads no further than it
  // must, from a directory that has just been opened.
  bool is_bare() const;
  static bool is_bare(const SourceFile& directory);

 private:
  std::string bytes_;
  std::vector<Entry> entries_;
  size_t pages_ = 0;
};

}  // namespace sievefs
