#pragma once

#include <cstdint>

namespace sievefs {

// Up to this size a file's bytes are pushed to the kernel whole; above it, passed through.
inline constexpr uint64_t kSmallFile = 128 << 10;

// All that the answer to an OPEN depends on. docs/internals.md defines the terms.
struct OpenFacts {
  enum class Others : uint8_t { kNone, kUseThePages, kPassThrough };

  bool is_in_view = false;   // The node's name still leads to the same file.
  bool is_pinned = false;    // It did when this call looked it up, and the file was kept open.
  bool was_refused = false;  // The call has come back to this node without looking up any name.
  Others others = Others::kNone;  // How those who have it open read it.

  bool is_at_rest = false;
  bool is_trusted = false;
  bool is_outdated = false;
  bool is_small = false;
  bool can_pass_through = false;
};

enum class OpenDecision : uint8_t {
  kKeep,         // The kernel's pages are right.
  kPush,         // Give it the whole file now, which saves the READ.
  kDrop,         // It must forget its pages, and read anew.
  kPassThrough,  // It reads the source's file itself.
  kRetry,        // It must look the name up again.
  kGone,         // There is no file to be had for this node.
};

constexpr OpenDecision decide_open(const OpenFacts& facts) {
  using Others = OpenFacts::Others;
  if (!facts.is_in_view && !facts.is_pinned) {
    // Whoever comes back with no lookup came through /proc/PID/fd, and wants this very file.
    if (!facts.was_refused) return OpenDecision::kRetry;
    if (facts.others == Others::kNone) return OpenDecision::kGone;
  }
  // The kernel wants all openers of a node to read it in the same way.
  if (facts.others == Others::kPassThrough ||
      (facts.others == Others::kNone && !facts.is_small && facts.can_pass_through)) {
    return OpenDecision::kPassThrough;
  }
  if (!facts.is_in_view || !facts.is_at_rest || facts.is_outdated) return OpenDecision::kDrop;
  if (facts.is_trusted) return OpenDecision::kKeep;
  return facts.is_small && facts.others == Others::kNone ? OpenDecision::kPush
                                                         : OpenDecision::kDrop;
}

}  // namespace sievefs
