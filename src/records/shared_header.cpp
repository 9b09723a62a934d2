#include "sievefs/records/shared_header.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "sievefs/base/error.h"
#include "sievefs/base/escape.h"
#include "sievefs/records/table_header.h"

namespace sievefs {
namespace {

// Python's csv module writes CR CR LF to a text file on Windows.
std::string with_plain_line_ends(std::string_view header) {
  return absl::StrReplaceAll({header.data(), header.size()},
                             {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

// A little of the line around this place.
std::string excerpt(std::string_view header, size_t place) {
  constexpr size_t kEachSide = 20;
  const size_t line = place == 0 ? 0 : header.rfind('\n', place - 1) + 1;
  const size_t begin = std::max(line, place - std::min(place, kEachSide));
  return quote(header.substr(begin, std::min(header.find('\n', place), place + kEachSide) - begin));
}

}  // namespace

void SharedHeader::add(const Opening& opening, std::string_view path) {
  if (opening.header.empty()) return;
  const char last = opening.header.back();
  Header header{opening.header + std::string(text_of(opening.ending_after(last))),
                opening.comment_size,
                opening.comment_size < opening.header.size(),
                last == '\n' || last == '\r',
                opening.format,
                opening.header_syntax};
  // The header of a SAM or VCF file can have many megabytes, so the pieces of a file share a copy.
  static thread_local std::weak_ptr<const Header> previous;
  std::shared_ptr<const Header> shared = previous.lock();
  if (!shared || *shared != header) previous = shared = std::make_shared<Header>(std::move(header));
  add(shared, path);
}

void SharedHeader::add(const SharedHeader& other) {
  if (other.header_) add(other.header_, other.path_);
}

void SharedHeader::add(const std::shared_ptr<const Header>& header, std::string_view path) {
  if (!header_ || (header->has_row && !header_->has_row)) {
    header_ = header;
    path_ = path;
  } else if (header != header_ && header->has_row) {
    check_same(*header, path);
    // A file that is only an unended header does not show how the rows below will end.
    if (header->has_own_end && !header_->has_own_end) header_ = header;
  }
}

void SharedHeader::check_same(const Header& header, std::string_view path) const {
  if (header.text == header_->text) return;
  const auto get_rows = [](const Header& one) {
    return with_plain_line_ends(std::string_view(one.text).substr(one.comment_size));
  };
  const std::string first = get_rows(*header_);
  const std::string other = get_rows(header);
  if (first == other) return;
  if (header.format == RecordFormat::kCsv && header_->format == RecordFormat::kCsv &&
      normalize_header_fields(first, header_->syntax) ==
          normalize_header_fields(other, header.syntax)) {
    return;
  }
  const auto is_sam_or_vcf = [](const Header& one) {
    return one.format == RecordFormat::kSam || one.format == RecordFormat::kVcf;
  };
  const std::string_view advice =
      is_sam_or_vcf(header) || is_sam_or_vcf(*header_)
          ? "give --split-files 1 or --partition '(.*)' and read each split separately, or give "
            "--records lines"
          : "put them in different pools, or take no header";
  const size_t offset = std::ranges::mismatch(first, other).in1 - first.begin();
  throw Error(EINVAL, fmt::format("'.{}' and '.{}' have different headers, at {} and {}; {}",
                                  printable(path_), printable(path), excerpt(first, offset),
                                  excerpt(other, offset), advice));
}

}  // namespace sievefs
