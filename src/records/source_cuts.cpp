#include "sievefs/records/source_cuts.h"

#include <fmt/core.h>
#include <unistd.h>

#include "sievefs/base/units.h"
#include "sievefs/codecs/suffix.h"
#include "sievefs/records/document_detector.h"
#include "sievefs/records/member_text.h"
#include "sievefs/records/table.h"

namespace sievefs {
namespace {

// A hole reads as NULs, and can be terabytes long.
bool has_holes(const Member& member) {
  constexpr uint64_t kQuickToRead = 1 << 20;
  return member.size() > kQuickToRead &&
         member.file().seek(0, SEEK_HOLE).value_or(0) < member.size();
}

// After a quote that never closes, all the rest of a table would pass for one unfinished row.
void check_tail(const Member& member, const Opening& opening, uint64_t begin) {
  if (opening.syntax.kind != Syntax::Kind::kCsv || !opening.is_header_whole) return;
  std::string tail(std::min<uint64_t>(member.size() - begin, kFirstLook), '\0');
  member.read(begin, tail);
  if (!looks_like_rows(tail, opening.syntax)) return;
  throw Error(EINVAL,
              fmt::format("'{}' has a quote that never closes, in the row at byte {}, or fits "
                          "several CSV dialects there; {}",
                          member.name(), format_count(begin), kDialectAdvice));
}

}  // namespace

// A plain file of text, open for finding its records.
class SourceCuts::OpenText {
 public:
  OpenText(const Source& source, const Piece& file)
      : path(file.path), piece(file), member(source, piece) {
    piece.path = path;
  }

  // The first record goes with the BOM, though not with a header.
  uint64_t floor_for(uint64_t floor) const {
    return opening.header.empty() ? std::max<uint64_t>(floor, opening.body_start) : floor;
  }

  const std::string path;
  Piece piece;
  const Member member;
  Opening opening;
  Scanned scanned{{{}, 0}, {}};
};

SourceCuts::SourceCuts(const Source& source, const RecordOptions& options)
    : source_(source), options_(options) {}

SourceCuts::~SourceCuts() = default;

std::unique_ptr<SourceCuts::OpenText> SourceCuts::open(const Piece& file) {
  auto text = std::make_unique<OpenText>(source_, file);
  const Member& member = text->member;
  MemberText start(member);
  if (!start.is_plain()) return nullptr;
  const Opening& opening = text->opening = start.open(options_);
  if (!opening.complaint.empty() && opening.is_header_whole) return nullptr;
  if (options_.format != RecordFormat::kLines && has_holes(member)) return nullptr;
  const bool detects_documents = options_.format == RecordFormat::kByName &&
                                 opening.format == RecordFormat::kLines &&
                                 options_.record_start.empty();
  if (detects_documents && is_document(start, inner_suffix(file.path))) return nullptr;
  Scanned& scanned = text->scanned;
  const Syntax& syntax = opening.syntax;
  scanned.finder = {syntax, opening.body_start, options_.append_only};
  if (!RecordScanner(syntax).needs_history() || member.size() <= kFirstLook) return text;

  scanned.stat = member.file().stat();
  scanned.stat.size = member.size();
  scanned.ends = member.hash_ends(0, member.size());
  MutexLock lock(mutex_);
  auto known = scanned_.extract(text->path);
  lock.unlock();
  if (!known || !known.mapped().finder.is_for(syntax, opening.body_start)) return text;
  const FileStat& then = known.mapped().stat;
  const bool has_only_grown = options_.append_only && then.same_file(scanned.stat) &&
                              then.size <= member.size() &&
                              member.hash_ends(0, then.size) == known.mapped().ends;
  if (has_only_grown || then.same_version(scanned.stat)) {
    scanned.finder = std::move(known.mapped().finder);
  }
  return text;
}

void SourceCuts::close(std::unique_ptr<OpenText> text) {
  if (!text || !text->scanned.finder.has_scanned_far()) return;
  text->scanned.finder.rest();
  const MutexLock lock(mutex_);
  text->scanned.plan = plan_;
  scanned_.insert_or_assign(text->path, std::move(text->scanned));
}

// False if the file cannot be cut, or has changed.
bool SourceCuts::with_text(const Piece& file, absl::FunctionRef<void(OpenText&)> use) try {
  if (current_path_ != file.path) {
    close(std::move(current_));
    current_path_ = file.path;
    current_ = open(file);
  }
  if (current_) use(*current_);
  return current_ != nullptr;
} catch (const MemberChanged&) {
  current_.reset();
  return false;
}

bool SourceCuts::can_cut(const Piece& file) {
  return with_text(file, [](OpenText& /*text*/) {});
}

uint64_t SourceCuts::last_in(const Piece& file, uint64_t floor, uint64_t position) {
  std::optional<uint64_t> start;
  with_text(file, [&](OpenText& text) {
    start = text.scanned.finder.last_in(text.member, text.floor_for(floor), position);
  });
  return start.value_or(floor);
}

uint64_t SourceCuts::first_after(const Piece& file, uint64_t position) {
  std::optional<uint64_t> start;
  with_text(file, [&](OpenText& text) {
    start = text.scanned.finder.first_in(text.member, text.floor_for(position), file.end());
  });
  return start.value_or(file.end());
}

Piece SourceCuts::part(const Piece& file, uint64_t offset, uint64_t length) {
  if (length == file.length) return file;
  Piece piece = file.part(offset, length);
  if (file.ends == 0) return piece;
  with_text(file, [&](OpenText& text) {
    const uint64_t ends = text.member.hash_ends(offset, length);
    // Each part would pass its own check, even if they came from two files.
    if (text.member.hash_ends(file.offset, file.length) != file.ends) return;
    piece.ends = ends;
    piece.file_ends = file.file_ends != 0 ? file.file_ends : file.ends;
  });
  return piece;
}

Piece SourceCuts::without_tail(const Piece& file) try {
  std::unique_ptr<OpenText> text = open(file);
  if (!text) return file;
  const Opening& opening = text->opening;
  const uint64_t least = opening.is_header_whole ? opening.body_start : 0;
  Piece piece =
      file.part(0, text->scanned.finder.last_in(text->member, 0, file.length).value_or(least));
  // A table's very first line end could still become a CRLF.
  if (opening.line_end == LineEnd::kCr && piece.length == file.length &&
      (opening.header.empty() ? !text->scanned.finder.last_in(text->member, least, file.length - 1)
                              : least == file.length)) {
    piece.length = 0;
  }
  check_tail(text->member, opening, piece.length);
  piece.ends = text->member.hash_ends(0, piece.length);
  if (piece.length < file.length) piece.file_ends = text->member.hash_ends(0, file.length);
  close(std::move(text));
  return piece;
} catch (const MemberChanged&) {
  return file;
}

void SourceCuts::rest() {
  constexpr uint64_t kPlansToKeepFor = 100;
  current_path_.clear();
  close(std::move(current_));
  const MutexLock lock(mutex_);
  const uint64_t plan = ++plan_;
  absl::erase_if(scanned_,
                 [&](const auto& one) { return one.second.plan + kPlansToKeepFor < plan; });
}

}  // namespace sievefs
