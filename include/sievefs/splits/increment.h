#pragma once

#include <map>
#include <span>
#include <string>

#include "sievefs/plan/plan.h"
#include "sievefs/splits/content_index.h"

namespace sievefs {

// The step before packing under --since: it keeps what is new, and writes the history that the next
// plan continues from. Under --append-only it also writes the history of a chain's first plan.
class Increment {
 public:
  struct Result {
    History history;
    uint64_t earlier_file_count = 0;  // Files of which nothing is new.
    // Files that were held under --append-only, and come whole again without it.
    uint64_t repeated_file_count = 0;
  };

  // `source` must outlive it.
  explicit Increment(const Source& source) : source_(source) {}

  // Reads the plan in `directory`, once, for the pools whose Packing::since is `since`. Throws
  // Error.
  const History& load_earlier_plan(const std::string& since, const std::string& directory);

  // Replaces the files of each pool by their new parts. `packings` is parallel to `pools`. Throws
  // Error, naming a file of which it cannot tell which records are new.
  Result keep_new_parts(std::span<Pool> pools, std::span<const Packing> packings,
                        unsigned thread_count);

 private:
  struct Earlier {
    Earlier(const std::string& directory, const Source& source)
        : plan(directory, source), content_index(plan, source) {}

    const EarlierPlan plan;
    ContentIndex content_index;
  };

  const Source& source_;
  std::map<std::string, Earlier> earlier_;  // By Packing::since.
};

}  // namespace sievefs
