#include "sievefs/cache/open_files.h"

namespace sievefs {

OpenFiles::Use::~Use() {
  if (file_) table_->leave(*file_);
}

SharedPages& OpenFiles::Use::pages() const { return file_->pages; }

size_t OpenFiles::Use::openers() const {
  const MutexLock lock(table_->shard_of(file_->id).mutex);
  return file_->openers;
}

OpenFiles::Use OpenFiles::enter(Shard& shard, NodeId id, uint64_t size) {
  std::shared_ptr<File>& file = shard.files[id];
  if (!file) {
    const auto outdated = shard.outdated.extract(id);
    file =
        std::make_shared<File>(kernel_, id, outdated ? outdated.mapped() : size, !outdated.empty());
  }
  ++file->uses;
  return {*this, file};
}

OpenFiles::Use OpenFiles::use(NodeId id, uint64_t size) {
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  return enter(shard, id, size);
}

OpenFiles::Use OpenFiles::find(NodeId id, bool or_outdated) {
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  const bool is_known = shard.files.contains(id) || (or_outdated && shard.outdated.contains(id));
  return is_known ? enter(shard, id, 0) : Use();
}

void OpenFiles::leave(File& file) {
  Shard& shard = shard_of(file.id);
  const MutexLock lock(shard.mutex);
  --file.uses;
  erase_if_unused(shard, file);
}

// The caller must have a reference of its own to the file.
void OpenFiles::erase_if_unused(Shard& shard, File& file) {
  if (file.uses > 0 || file.openers > 0 || (!file.is_removed && file.pages.has_holds())) return;
  const std::optional<uint64_t> size = file.pages.outdated_size();
  if (size && !file.is_removed) shard.outdated[file.id] = *size;
  shard.files.erase(file.id);
}

OpenFiles::Opened OpenFiles::open(const Use& use, const std::shared_ptr<const SourceFile>& source,
                                  OpenFacts facts, uint64_t as_of) {
  using Others = OpenFacts::Others;
  if (!use) return {decide_open(facts)};
  File& file = *use.file_;
  Shard& shard = shard_of(file.id);
  const MutexLock lock(shard.mutex);
  if (file.openers > 0) {
    facts.others = file.backing != 0 ? Others::kPassThrough : Others::kUseThePages;
  }
  facts.is_at_rest &= file.pages.changes() == as_of;
  facts.is_trusted = shard.trusted.contains(file.id);
  facts.is_outdated = file.pages.is_outdated();
  OpenDecision decision = decide_open(facts);
  if (decision == OpenDecision::kRetry || decision == OpenDecision::kGone) return {decision};

  if (file.openers++ == 0) {
    if (decision == OpenDecision::kPassThrough) {
      file.backing = kernel_.start_passthrough(source->descriptor());
      facts.can_pass_through = file.backing != 0;
      decision = decide_open(facts);
    }
    file.pages.attach(source, file.backing != 0);
  }
  const HandleId handle = ++latest_handle_;
  if (decision != OpenDecision::kKeep) shard.trusted.erase(file.id);
  return {decision, handle, file.backing};
}

void OpenFiles::release(NodeId id, HandleId handle) {
  std::shared_ptr<const SourceFile> closing;  // Closing can be slow, so it outlives the lock.
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  const auto found = shard.files.find(id);
  if (found == shard.files.end() || found->second->openers == 0) return;
  const std::shared_ptr<File> file = found->second;
  file->pages.note_release(handle);
  if (--file->openers > 0) return;
  if (file->backing != 0) kernel_.stop_passthrough(std::exchange(file->backing, 0));
  closing = file->pages.detach();
  erase_if_unused(shard, *file);
}

void OpenFiles::trust(const Use& use, uint64_t as_of) {
  Shard& shard = shard_of(use.file_->id);
  const MutexLock lock(shard.mutex);
  if (use.pages().changes() == as_of && !use.file_->is_removed) shard.trusted.insert(use.file_->id);
}

bool OpenFiles::is_trusted(NodeId id) {
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  return shard.trusted.contains(id);
}

void OpenFiles::forget(NodeId id) {
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  shard.trusted.erase(id);
}

std::vector<NodeId> OpenFiles::distrust_all() {
  std::vector<NodeId> still_open;
  for (Shard& shard : shards_) {
    const MutexLock lock(shard.mutex);
    shard.trusted.clear();
    for (const auto& [id, file] : shard.files) {
      file->pages.note_change(0);
      if (file->openers > 0) still_open.push_back(id);
    }
  }
  return still_open;
}

void OpenFiles::sweep() {
  for (Shard& shard : shards_) {
    const MutexLock lock(shard.mutex);
    std::vector<std::shared_ptr<File>> files;
    for (const auto& [id, file] : shard.files) files.push_back(file);
    for (const std::shared_ptr<File>& file : files) erase_if_unused(shard, *file);
  }
}

void OpenFiles::content_changed(NodeId id, uint64_t larger_size) {
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  shard.trusted.erase(id);
  if (const auto found = shard.files.find(id); found != shard.files.end()) {
    found->second->pages.note_change(larger_size);
  } else {
    uint64_t& size = shard.outdated[id];
    size = std::max(size, larger_size);
  }
}

void OpenFiles::node_removed(NodeId id, const FileStat& last) {
  if (last.is_directory()) return;
  Shard& shard = shard_of(id);
  const MutexLock lock(shard.mutex);
  shard.trusted.erase(id);
  shard.outdated.erase(id);
  if (const auto found = shard.files.find(id); found != shard.files.end()) {
    found->second->is_removed = true;
  }
}

}  // namespace sievefs
