// KernelCache: opening and reading files.

#include <fmt/core.h>

#include "sievefs/base/escape.h"
#include "sievefs/cache/kernel_cache.h"
#include "sievefs/cache/push.h"

namespace sievefs {
namespace {

constexpr size_t kLargestCopy = 32 << 10;  // Splicing saves a copy, but takes more calls.

}  // namespace

RemotePrefetcher::FilePtr KernelCache::find_fetched(NodeId id) {
  if (!view_.is_remote(id)) return nullptr;
  std::call_once(remote_is_watched_, [this] { source_.fetcher().watch(remote_); });
  return remote_->find(id);
}

// As View::open_file. A file that was fetched ahead needs one round trip, to show that it is
// current.
KernelCache::FoundFile KernelCache::open_source_file(NodeId id) {
  if (RemotePrefetcher::FilePtr fetched = view_.is_live() ? find_fetched(id) : nullptr) {
    remote_->forget(id);
    view_.catch_up(id);
    if (view_.is_as_indexed(id, Freshness::kExact, &fetched->stat)) {
      return {fetched->file, fetched->stat, fetched};
    }
  }
  std::optional<OpenFile> opened = view_.open_file(id);
  if (!opened) return {};
  return {std::make_shared<const SourceFile>(std::move(opened->file)), opened->stat, nullptr};
}

bool KernelCache::push(const OpenFiles::Use& use, uint64_t as_of, NodeId id,
                       const FoundFile& opened) {
  if (opened.fetched && opened.fetched->bytes) {
    return push_bytes(files_, use, as_of, *opened.fetched->bytes);
  }
  const uint64_t size = opened.stat.size;
  Pushed pushed = push_file(files_, use, as_of, *opened.file, size, view_.is_remote(id));
  if (pushed == Pushed::kCold) {
    pushed = push_file(files_, use, as_of, *opened.file, size, true);
    prefetcher_.note_miss(id);
  }
  return pushed == Pushed::kYes;
}

OpenFiles::Opened KernelCache::open(Caller caller, NodeId id, bool is_direct) {
  OpenFacts facts;
  OpenFiles::Use use;
  uint64_t size = 0;
  uint64_t as_of = 0;
  const FoundFile found = open_source_file(id);
  std::shared_ptr<const SourceFile> file = found.file;
  if (file) {
    facts.is_in_view = view_.with_file(id, found.stat, [&](const View::FileState& state) {
      use = files_.use(id, state.size);
      as_of = use.pages().changes();
      size = state.size;
      facts.is_at_rest = state.is_at_rest;
    });
  }
  if (!facts.is_in_view) {
    const Retries::Notes notes = retries_.find(caller, id);
    facts.is_pinned = find_pin(notes) != nullptr;
    file = find_held(caller, id);
    facts.was_refused = notes.was_refused;
    use = file ? files_.find(id) : OpenFiles::Use();
    facts.is_pinned &= static_cast<bool>(use);
    if (use && (facts.is_pinned || facts.was_refused)) {
      // The index no longer follows it.
      size = file->stat().size;
      use.pages().note_change(size);
      as_of = use.pages().changes();
    }
  }
  facts.is_small = size <= kSmallFile;
  // One who passes through waits for the source itself, and we cannot free them from that. A small
  // file passes through only to join others, which needs checking only for O_DIRECT.
  facts.can_pass_through = kernel_.passthrough_obstacle() == nullptr &&
                           (!facts.is_small || is_direct) &&
                           !(file && source_.holds_killed_readers(*file));
  // To pass through, the kernel opens the source's file with the caller's flags, and turns any
  // failure into EIO.
  const bool is_direct_refused =
      is_direct && facts.can_pass_through && file && file->refuses_direct_io();
  facts.can_pass_through &= !is_direct_refused;

  OpenFiles::Opened opened = files_.open(use, file, facts, as_of);
  if (opened.handle == 0) throw Gone();
  try {
    retries_.note_end(caller, id);
    if (is_direct_refused && opened.backing != 0) {
      // Others are passing through, so this open must. It gets the source's own answer.
      throw Error(EINVAL, fmt::format("'.{}' does not allow O_DIRECT", printable(file->path())));
    }
    const bool has_dropped = use.pages().make_exact({caller, opened.handle}, size, as_of);
    if (opened.decision == OpenDecision::kPush && !push(use, as_of, id, found)) {
      opened.decision = OpenDecision::kDrop;
    }
    if (opened.decision == OpenDecision::kDrop) {
      if (!has_dropped) use.pages().drop();
      if (facts.is_at_rest) files_.trust(use, as_of);
    }
  } catch (...) {
    release(id, opened.handle);
    throw;
  }
  return opened;
}

void KernelCache::release(NodeId id, HandleId handle) { files_.release(id, handle); }

void KernelCache::push_next(NodeId id, const OpenFiles::Opened& opened) noexcept {
  if (!view_.is_remote(id)) prefetcher_.push_next(id, opened.decision == OpenDecision::kKeep);
}

std::pair<OpenFiles::Use, std::shared_ptr<const SourceFile>> KernelCache::use_open_file(NodeId id) {
  OpenFiles::Use use = files_.find(id);
  std::shared_ptr<const SourceFile> file = use ? use.pages().file() : nullptr;
  if (!file) throw Gone();
  return {std::move(use), std::move(file)};
}

// An immutable view opens the file for each request, which also shows that it has not changed.
std::shared_ptr<const SourceFile> KernelCache::file_of(NodeId id) {
  if (view_.is_live()) return use_open_file(id).second;
  std::optional<OpenFile> opened = view_.open_file(id);
  if (!opened) throw Gone();
  return std::make_shared<const SourceFile>(std::move(opened->file));
}

bool KernelCache::read(Caller caller, NodeId id, HandleId handle, uint64_t offset, size_t size,
                       bool is_direct, ReadReply& reply) {
  if (!view_.is_live()) {
    if (offset == 0 && handle == 0 && !view_.is_remote(id)) prefetcher_.note_miss(id);
    if (!read_fetched(id, offset, size, reply)) read_immutable(id, offset, size, reply);
    return true;
  }
  const auto [use, file] = use_open_file(id);
  if (size > kLargestCopy && use.pages().allows_full_read({caller, handle}, offset, size) &&
      reply.send_from(*file, offset)) {
    return true;
  }
  if (is_direct) {
    reply.send(file->read(offset, reply.buffer()));
    return true;
  }
  return use.pages().read({caller, handle}, offset, reply.buffer(),
                          [&](size_t count) { return reply.send(count); });
}

// For an immutable view. False, with no reply, if the file must be opened and checked afresh.
bool KernelCache::read_fetched(NodeId id, uint64_t offset, size_t size, ReadReply& reply) {
  const RemotePrefetcher::FilePtr fetched = find_fetched(id);
  if (!fetched) return false;
  const uint64_t begin = std::min(offset, fetched->stat.size);
  const std::span<char> part =
      reply.buffer().first(std::min<uint64_t>(size, fetched->stat.size - begin));
  if (fetched->bytes) {
    fetched->bytes->copy(part.data(), part.size(), begin);
  } else if (fetched->file->read(begin, part) < part.size() ||
             !fetched->file->stat(Freshness::kCached).same_version(fetched->stat)) {
    return false;
  }
  reply.send(part.size());
  if (begin == 0 && part.size() == fetched->stat.size) remote_->forget(id);
  return true;
}

// Here a node's size never changes, so a READ is answered in full or not at all.
void KernelCache::read_immutable(NodeId id, uint64_t offset, size_t size, ReadReply& reply) {
  const std::optional<OpenFile> opened = view_.open_file(id);
  const auto fail = [&] {
    const std::optional<std::string> path = view_.path_of(id);
    if (!path) throw Gone();
    throw Error(ESTALE, fmt::format("'.{}' has changed in an immutable view; run `sievefs sync`",
                                    printable(*path)));
  };
  if (!opened) fail();
  const size_t wanted = std::min<uint64_t>(size, std::max(opened->stat.size, offset) - offset);
  if (wanted == size && size > kLargestCopy && reply.send_from(opened->file, offset)) return;
  const size_t count = opened->file.read(offset, reply.buffer().first(wanted));
  // Some filesystems give a size that is only an upper limit.
  if (count < wanted && !opened->file.stat().same_version(opened->stat)) fail();
  reply.send(count);
}

void KernelCache::refresh(Caller caller, NodeId id, HandleId handle) {
  const auto [use, file] = use_open_file(id);
  SharedPages& pages = use.pages();
  const FileStat now = file->stat();
  view_.recheck(id);
  // Whatever the times say: a database is also written through shared mappings.
  uint64_t size = now.size;
  uint64_t as_of = 0;
  const auto note_change = [&] {
    files_.content_changed(id, size);
    as_of = pages.changes();
  };
  const bool is_in_view = view_.with_file(id, now, [&](const View::FileState& state) {
    size = state.size;
    note_change();
  });
  if (!is_in_view) note_change();
  pages.make_exact({caller, handle}, size, as_of);
}

}  // namespace sievefs
