#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "sievefs/plan/plan_options.h"
#include "sievefs/records/scanner.h"

namespace sievefs {

// So many first bytes of a text decide whether it is binary.
inline constexpr size_t kFirstLook = 8 << 10;

enum class LineEnd : uint8_t { kNone, kLf, kCr, kCrLf };

constexpr std::string_view text_of(LineEnd end) {
  constexpr std::array<std::string_view, 4> kTexts{"", "\n", "\r", "\r\n"};
  return kTexts[static_cast<size_t>(end)];
}

// What the start of a file's text shows.
struct Opening {
  // Why the file has no records, in words that follow its name. If it is set and `is_header_whole`
  // is false, more text could resolve it.
  std::string complaint;

  size_t body_start = 0;        // After the BOM and the header.
  std::string header = {};      // With its line end; empty if there is none.
  size_t comment_size = 0;      // The bytes of `header` that are '#' lines above the header row.
  bool is_header_whole = true;  // If not, the text ends before a header does.

  RecordFormat format = RecordFormat::kLines;  // Never kByName.
  Syntax syntax = {};
  Syntax header_syntax = {};  // Under --hadoop the records are lines, but the header is a row.

  // A table's own, since strict readers refuse a mix.
  LineEnd line_end = LineEnd::kLf;

  // What to add to a text of this file that ends in `last`.
  LineEnd ending_after(char last) const;
};

// Fills the buffer with the text's next bytes; less only at its end.
using ReadText = absl::FunctionRef<size_t(std::span<char>)>;

// `text` holds the first kFirstLook bytes, or all if there are fewer. What more is read is added.
Opening read_opening(std::string& text, ReadText read, std::string_view path,
                     const RecordOptions& options);

}  // namespace sievefs
