#include "sievefs/splits/decoded_text.h"

#include <isa-l/crc64.h>

#include "sievefs/records/member_text.h"

namespace sievefs {
namespace {

// False if the first bytes cannot be decoded, as in a .zip file.
bool try_open(MemberText& text) try {
  text.open({.format = RecordFormat::kLines});
  return true;
} catch (const Error& error) {
  if (error.code() != EINVAL) throw;
  return false;
}

void stream_raw_bytes(const Member& member, uint64_t begin, uint64_t end,
                      absl::FunctionRef<void(std::string_view)> sink) {
  constexpr uint64_t kBlockBytes = 256 << 10;
  std::string block;
  for (end = std::min(end, member.size()); begin < end; begin += block.size()) {
    block.resize(std::min(kBlockBytes, end - begin));
    member.read(begin, block);
    sink(block);
  }
}

}  // namespace

uint64_t extend_crc(uint64_t crc, std::string_view bytes) {
  return crc64_ecma_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

bool stream_decoded_text(const Source& source, const Piece& file, uint64_t begin, uint64_t end,
                         absl::FunctionRef<void(std::string_view)> sink) {
  const Member member(source, file);
  bool is_decoded = false;
  if (file.ends == 0) {  // Only plain text has that hash.
    MemberText text(member);
    is_decoded = !text.is_plain() && try_open(text);
    if (is_decoded) text.stream(begin, end, sink);
  }
  if (!is_decoded) stream_raw_bytes(member, begin, end, sink);
  member.check_unchanged();
  return is_decoded;
}

Fingerprint compute_fingerprint(const Source& source, const Piece& file, uint64_t max_size,
                                const Fingerprint& known_prefix) {
  Fingerprint result = known_prefix;
  stream_decoded_text(source, file, result.size, max_size, [&](std::string_view text) {
    if (result.size < Fingerprint::kHeadBytes) {
      result.head_crc =
          extend_crc(result.head_crc, text.substr(0, Fingerprint::kHeadBytes - result.size));
    }
    result.crc = extend_crc(result.crc, text);
    result.size += text.size();
  });
  return result;
}

}  // namespace sievefs
