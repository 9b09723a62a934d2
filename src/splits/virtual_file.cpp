#include "sievefs/splits/virtual_file.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "sievefs/base/error.h"

namespace sievefs {
namespace {

class TextFile : public VirtualFile {
 public:
  explicit TextFile(std::string text) : text_(std::move(text)) {}
  uint64_t size() const override { return text_.size(); }

 private:
  void fill(uint64_t offset, std::span<char> buffer) const override {
    text_.copy(buffer.data(), buffer.size(), offset);
  }

  const std::string text_;
};

// Its rows are written anew for each read: the text is several times the list's size.
class RowsFile : public VirtualFile {
 public:
  RowsFile(std::shared_ptr<const Split> split, AppendRow append_row)
      : split_(std::move(split)), append_row_(append_row) {
    for (size_t page = 0; page * kRowsPerPage < split_->pieces.size(); ++page) {
      page_starts_.push_back(page_starts_.back() + render(page).size());
    }
  }
  uint64_t size() const override { return page_starts_.back(); }

 private:
  static constexpr size_t kRowsPerPage = 128;

  std::string render(size_t page) const {
    PieceList::Reader pieces(split_->pieces);
    const size_t end = std::min((page + 1) * kRowsPerPage, split_->pieces.size());
    std::string text;
    for (size_t i = page * kRowsPerPage; i < end; ++i) append_row_(text, pieces.at(i));
    return text;
  }

  void fill(uint64_t offset, std::span<char> buffer) const override {
    size_t page = std::ranges::upper_bound(page_starts_, offset) - page_starts_.begin() - 1;
    for (; !buffer.empty(); ++page) {
      const size_t count =
          render(page).copy(buffer.data(), buffer.size(), offset - page_starts_[page]);
      offset += count;
      buffer = buffer.subspan(count);
    }
  }

  const std::shared_ptr<const Split> split_;
  const AppendRow append_row_;
  std::vector<uint64_t> page_starts_{0};
};

class RefusingFile : public VirtualFile {
 public:
  RefusingFile(uint64_t size, std::string message) : size_(size), message_(std::move(message)) {}
  uint64_t size() const override { return size_; }
  std::string_view refusal() const override { return was_read_ ? std::string_view(message_) : ""; }

 private:
  void fill(uint64_t /*offset*/, std::span<char> /*buffer*/) const override {
    was_read_ = true;
    throw Error(EINVAL, message_);
  }

  const uint64_t size_;
  const std::string message_;
  mutable std::atomic<bool> was_read_ = false;
};

}  // namespace

size_t VirtualFile::read(uint64_t offset, std::span<char> buffer) const {
  if (offset >= size()) return 0;
  buffer = buffer.first(std::min<uint64_t>(buffer.size(), size() - offset));
  fill(offset, buffer);
  return buffer.size();
}

VirtualFilePtr make_text_file(std::string text) {
  return std::make_shared<TextFile>(std::move(text));
}

VirtualFilePtr make_rows_file(std::shared_ptr<const Split> split, AppendRow append_row) {
  return std::make_shared<RowsFile>(std::move(split), append_row);
}

VirtualFilePtr make_refusing_file(uint64_t size, std::string message) {
  return std::make_shared<RefusingFile>(size, std::move(message));
}

}  // namespace sievefs
