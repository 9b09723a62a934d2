#include "sievefs/splits/member_file.h"

#include <algorithm>
#include <list>

#include "sievefs/records/feed.h"

namespace sievefs {
namespace {

// Several threads can read through one open file, each in a place of its own. Each place gets a
// feed.
class FedFile : public VirtualFile {
 public:
  explicit FedFile(std::shared_ptr<const MemberFile> file) : file_(std::move(file)) {}
  uint64_t size() const override { return file_->size(); }

 private:
  static constexpr uint64_t kNear = 2 << 20;
  static constexpr size_t kMostPlaces = 8;

  struct Turns {
    Mutex mutex;  // Held while the source is read, and so taken only by those who read nearby.
    std::shared_ptr<Feed> feed ABSL_GUARDED_BY(mutex);
  };
  using Place = std::pair<uint64_t, std::shared_ptr<Turns>>;

  std::shared_ptr<Turns> move_to(uint64_t offset) const {
    Place dropped;  // Closing a file can wait for the source, so this outlives the lock.
    const MutexLock lock(mutex_);
    auto near = std::ranges::find_if(places_, [&](const Place& place) {
      return offset <= place.first + kNear && place.first <= offset + kNear;
    });
    if (near == places_.end()) near = places_.emplace(near, offset, std::make_shared<Turns>());
    near->first = offset;
    places_.splice(places_.begin(), places_, near);
    if (places_.size() > kMostPlaces) {
      dropped.swap(places_.back());
      places_.pop_back();
    }
    return near->second;
  }

  void fill(uint64_t offset, std::span<char> buffer) const override {
    const std::shared_ptr<Turns> turns = move_to(offset);
    const MutexLock lock(turns->mutex);
    if (!turns->feed) turns->feed = Feed::if_needed(file_->members(), Feed::Pace::kFollow);
    Members::Reader members(*file_->members(), turns->feed.get());
    file_->fill_from(members, offset, buffer);
  }

  const std::shared_ptr<const MemberFile> file_;
  mutable Mutex mutex_;
  mutable std::list<Place> places_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void MemberFile::fill(uint64_t offset, std::span<char> buffer) const {
  Members::Reader members(*members_, nullptr);
  fill_from(members, offset, buffer);
}

VirtualFilePtr make_fed_file(std::shared_ptr<const MemberFile> file) {
  return std::make_shared<FedFile>(std::move(file));
}

}  // namespace sievefs
