#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "sievefs/plan/split.h"

namespace sievefs {

// The bytes of a file in `.splits`, which never change. Safe to share between threads.
class VirtualFile {
 public:
  virtual ~VirtualFile() = default;
  virtual uint64_t size() const = 0;

  // Fills `buffer` from `offset`; less only at the end of the file. Throws Error.
  size_t read(uint64_t offset, std::span<char> buffer) const;

  // Why it has refused a reader, if it can never be read.
  virtual std::string_view refusal() const { return {}; }

 private:
  // The range lies within the file.
  virtual void fill(uint64_t offset, std::span<char> buffer) const = 0;
};

using VirtualFilePtr = std::shared_ptr<const VirtualFile>;

VirtualFilePtr make_text_file(std::string text);

// A row for each piece.
using AppendRow = void (*)(std::string&, const Piece&);
VirtualFilePtr make_rows_file(std::shared_ptr<const Split> split, AppendRow append_row);

// Can be listed and opened like its neighbours, but fails each read with EINVAL and this message.
VirtualFilePtr make_refusing_file(uint64_t size, std::string message);

}  // namespace sievefs
