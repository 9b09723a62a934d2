#pragma once

#include <string>

namespace sievefs {

// Throws UsageError, with the likely fix, if the valid regex is one that no path can match.
void refuse_unmatchable(const std::string& regex);

// Returns an equivalent regex in which an empty group precedes each alternation operator. That
// stops RE2 from merging single-character alternatives into one class, which releases before 2024
// do incorrectly if one is case-insensitive: `c|[cC]` loses "C", and `x|[kK]` gains the Kelvin
// sign. RE2 still factors out common prefixes.
std::string disable_class_merging(const std::string& regex);

// The most slashes that a path can have and match. SIZE_MAX if that is not known.
size_t most_slashes(const std::string& regex);

}  // namespace sievefs
