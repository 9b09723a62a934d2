#pragma once

#include <memory>

#include "sievefs/codecs/decoding.h"
#include "sievefs/records/member.h"
#include "sievefs/records/opening.h"

namespace sievefs {

// Has `decoding` go on through this member until `buffer` is full, or the text ends. Throws Error,
// naming the member.
size_t decode(Decoding& decoding, const Member& member, std::span<char> buffer,
              absl::FunctionRef<void()> after_each_step);

// A member's text, read from its start. The member must outlive it. Calls throw Error, naming it.
class MemberText {
 public:
  // Reads the first bytes, and decodes none.
  explicit MemberText(const Member& member);

  // Whether the text is the file's own bytes, so that a place in one is a place in the other.
  bool is_plain() const { return !decoding_ && obstacle_ == nullptr; }

  // To be called once, before those below.
  Opening open(const RecordOptions& options);

  // What open() has read.
  const std::string& start() const { return start_; }

  // Hands over the text from `begin` up to `end`, or to its own end, in parts that are not empty.
  void stream(uint64_t begin, uint64_t end, absl::FunctionRef<void(std::string_view)> sink);

 private:
  size_t read(uint64_t offset, std::span<char> buffer);

  const Member& member_;
  std::string start_;
  const char* obstacle_ = nullptr;
  std::unique_ptr<Decoding> decoding_;
};

}  // namespace sievefs
