#include "sievefs/records/member_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "sievefs/codecs/registry.h"
#include "sievefs/records/binary_content.h"

namespace sievefs {
namespace {

[[noreturn]] void fail_to_decode(const Member& member, const char* reason) {
  member.check_unchanged();
  throw Error(EINVAL, fmt::format("cannot decode '{}': {}", member.name(), reason));
}

}  // namespace

size_t decode(Decoding& decoding, const Member& member, std::span<char> buffer,
              absl::FunctionRef<void()> after_each_step) try {
  const auto read = [&](uint64_t offset, std::span<char> room) {
    return member.read_up_to_end(offset, room);
  };
  size_t done = 0;
  for (size_t count = 1; count > 0 && done < buffer.size(); done += count) {
    count = decoding.read_some(read, buffer.subspan(done), member.piece().path);
    after_each_step();
  }
  return done;
} catch (const DecodeError& error) {
  fail_to_decode(member, error.what());
}

MemberText::MemberText(const Member& member)
    : member_(member), start_(std::min<uint64_t>(member.size(), kFirstLook), '\0') {
  member.read(0, start_);
  if (Decoding::is_needed(start_, member.piece().path)) {
    decoding_ = std::make_unique<Decoding>();
  } else {
    obstacle_ = find_obstacle(start_, member.piece().path);
  }
}

// A decoding only goes forward, so `offset` must be where it stands.
size_t MemberText::read(uint64_t offset, std::span<char> buffer) {
  return decoding_ ? decode(*decoding_, member_, buffer, [] {})
                   : member_.read_up_to_end(offset, buffer);
}

Opening MemberText::open(const RecordOptions& options) {
  if (!options.accepts_binary()) {
    if (std::string cause = describe_metadata_file(start_, member_.piece().path); !cause.empty()) {
      return {.complaint = std::move(cause)};
    }
  }
  if (obstacle_ != nullptr) fail_to_decode(member_, obstacle_);
  if (decoding_) {
    start_.resize(kFirstLook);
    start_.resize(read(0, start_));
  }
  uint64_t offset = start_.size();
  const auto read_more = [&](std::span<char> buffer) {
    const size_t count = read(offset, buffer);
    offset += count;
    return count;
  };
  Opening opening = read_opening(start_, read_more, member_.piece().path, options);
  // Damage can give nonsense well before a checksum shows it, and is then the cause to name.
  constexpr uint64_t kEnoughForChecksum = 8 << 20;
  if (decoding_ && !opening.complaint.empty()) {
    stream(0, kEnoughForChecksum, [](std::string_view /*text*/) {});
  }
  return opening;
}

void MemberText::stream(uint64_t begin, uint64_t end,
                        absl::FunctionRef<void(std::string_view)> sink) {
  if (begin < std::min<uint64_t>(end, start_.size())) {
    sink(std::string_view(start_).substr(begin, end - begin));
  }
  static thread_local std::vector<char> block(256 << 10);
  // A decoder cannot seek, so its text before `begin` is decoded and discarded.
  for (uint64_t at = decoding_ ? start_.size() : std::max<uint64_t>(begin, start_.size());
       at < end;) {
    const size_t count =
        read(at, std::span(block).first(std::min<uint64_t>(block.size(), end - at)));
    if (count == 0) return;
    const uint64_t skipped = begin - std::min(begin, at);
    if (skipped < count) sink({block.data() + skipped, count - skipped});
    at += count;
  }
}

}  // namespace sievefs
