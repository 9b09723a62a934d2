#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/index/catalog.h"
#include "sievefs/plan/plan.h"
#include "sievefs/splits/increment.h"
#include "sievefs/splits/tail_trimmer.h"

namespace sievefs {

// The index lacks part of the source, and says so itself for as long as that lasts.
class SourceUnreadable : public Error {
 public:
  using Error::Error;
};

// Plans the files of a catalog, one plan at a time.
class Planner {
 public:
  struct Result {
    Plan plan;
    uint64_t index_version = 0;
  };

  // Reads the locations file and the earlier plans, if there are any; quickest once the index is
  // filled. Throws Error.
  Planner(const Catalog& catalog, FilterPtr filter, PlanOptions options);
  Planner(const Catalog& catalog, PlanOptions options)
      : Planner(catalog, catalog.filter.get(), std::move(options)) {}

  // Throws Error. That is SourceUnreadable if the root cannot be read or, with `must_be_whole`,
  // anything that could be accepted.
  Result plan(bool must_be_whole);

  // Any thread may call these.
  uint64_t index_version() const { return catalog_.index.read()->version(); }
  bool shows(std::string_view path) const;
  const Source& source() const { return catalog_.source; }
  const std::vector<PoolPacking>& pools() const { return pools_; }

 private:
  // What is remembered of one pool's files between plans.
  struct Reader {
    Reader(const Source& source, const RecordOptions& records) : cuts(source, records) {}
    SourceCuts cuts;
    TailTrimmer trimmer;
  };

  bool check_readable(bool must_be_whole, std::vector<std::string>& unreadable) const;
  uint64_t check_links() const;
  Plan make_plan(std::vector<Pool> pools);

  const Catalog& catalog_;
  const FilterPtr filter_;
  const PlanOptions options_;
  const Locations locations_;
  std::vector<PoolPacking> pools_;
  Increment increment_;
  std::deque<Reader> readers_;
};

}  // namespace sievefs
