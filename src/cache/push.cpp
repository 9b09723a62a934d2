#include "sievefs/cache/push.h"

#include <vector>

#include "sievefs/base/error.h"

namespace sievefs {

Pushed push_file(OpenFiles& files, const OpenFiles::Use& use, uint64_t as_of,
                 const SourceFile& file, uint64_t size, bool may_wait) try {
  static thread_local std::vector<char> buffer;
  if (buffer.size() < size) buffer.resize(size);
  const std::span<char> bytes = std::span(buffer).first(size);
  if (!may_wait && !file.read_if_in_memory(bytes)) return Pushed::kCold;
  if (may_wait && file.read(0, bytes) < size) return Pushed::kNo;
  return push_bytes(files, use, as_of, bytes) ? Pushed::kYes : Pushed::kNo;
} catch (const Error&) {
  return Pushed::kNo;
}

bool push_bytes(OpenFiles& files, const OpenFiles::Use& use, uint64_t as_of,
                std::span<const char> bytes) {
  if (!use.pages().push(bytes, as_of)) return false;
  files.trust(use, as_of);
  return true;
}

}  // namespace sievefs
