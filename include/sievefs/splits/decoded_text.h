#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string_view>

#include "sievefs/plan/history.h"
#include "sievefs/source/source.h"

namespace sievefs {

// Extends the CRC-64 (ECMA-182, as in xz) of earlier bytes by `bytes`. The CRC of no bytes is 0.
uint64_t extend_crc(uint64_t crc, std::string_view bytes);

// Passes the range [begin, end) of `file`'s decoded text to `sink`, or as much of it as exists. A
// file in a format that sievefs cannot decode counts as its raw bytes. Returns whether the text was
// decoded. Throws Error: EINVAL for a damaged stream, MemberChanged if `file` has changed.
bool stream_decoded_text(const Source& source, const Piece& file, uint64_t begin, uint64_t end,
                         absl::FunctionRef<void(std::string_view)> sink);

// The fingerprint of the first `max_size` bytes of `file`'s decoded text.
Fingerprint compute_fingerprint(const Source& source, const Piece& file, uint64_t max_size,
                                const Fingerprint& known_prefix = {});

}  // namespace sievefs
