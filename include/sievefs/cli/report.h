#pragma once

#include <chrono>
#include <string>

#include "sievefs/index/catalog.h"
#include "sievefs/plan/plan.h"

namespace sievefs {

// What a command tells its user on stderr.

// A line that counts a long scan, on a terminal only. It goes when this does.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  // Empty where there is no terminal.
  Scanner::Progress counter();
  void clear();

 private:
  std::chrono::steady_clock::time_point next_draw_;
  bool is_drawn_ = false;
};

ScanSummary scan_with_progress(Catalog& catalog);

// Names what could not be read and, if nothing was accepted, why. False if anything is unreadable.
// That is only a warning if `is_harmless`.
bool report_scan(const Catalog& catalog, const ScanSummary& summary, bool is_harmless);

// Prints the plan's notices, then its one-line summary and `ending`.
void report_plan(const Plan& plan, const ScanSummary& summary, const std::string& ending);

}  // namespace sievefs
