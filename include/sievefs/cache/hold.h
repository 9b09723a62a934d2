#pragma once

#include <cstdint>
#include <optional>

#include "sievefs/base/mutex.h"
#include "sievefs/cache/kernel.h"

namespace sievefs {

// A thread that may not have finished with a reply, and what that reply keeps us from doing. It
// ends when the thread asks for something else, or once it has had time to finish.
struct Hold {
  enum Kind : uint8_t {
    kReading,      // It may be about to send a READ, or to copy from the file's last page.
    kSentRead,     // It may be about to copy from pages that it took before its READ.
    kToldSize,     // It may be about to clear the rest of that page.
    kRefusedRead,  // It is about to send the READ again.
    kShortRead,    // It has yet to lower the kernel's size to where the READ ended.
  };
  Kind kind;
  Caller caller;
  HandleId handle;
  uint64_t size;
  SteadyClock::time_point until;
  std::optional<uint64_t> run_time{};  // The thread's, when its time was first found to be up.

  // For a reply that is sent now.
  static Hold begin(Kind kind, Caller caller, HandleId handle, uint64_t size);

  bool has_expired(SteadyClock::time_point now);
  bool is_for_read_request() const { return kind == kRefusedRead || kind == kShortRead; }
};

}  // namespace sievefs
