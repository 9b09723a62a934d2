#include "sievefs/cache/invalidator.h"

#include <array>

namespace sievefs {
namespace {

using namespace std::chrono_literals;

// A node that the kernel does not know may be on its way there, in a reply made before the change.
// By the number of tries that are left after this one.
constexpr std::array kRetryAfter{1000ms, 25ms};

// The kernel discards attributes that cross an invalidation. Without pauses, a node that keeps
// changing would never get new ones.
constexpr auto kPause = 10ms;

// Whoever reads a changed file has the kernel drop its pages anyway, so this is for those who have
// mapped it. The delay keeps it out of the way of READs that the same change has cut short.
constexpr auto kPagesAfter = 20ms;

}  // namespace

Invalidator::Invalidator(Kernel& kernel, const View& view, OpenFiles& files)
    : kernel_(kernel), view_(view), files_(files), crew_(1, 5ms), timer_([this] { run_timer(); }) {}

Invalidator::~Invalidator() {
  MutexLock lock(mutex_);
  is_ending_ = true;
  lock.unlock();
  timer_changed_.notify_all();
  timer_.join();
}

void Invalidator::name_withdrawn(NodeId directory, std::string_view name) {
  post({Kind::kName, directory, std::string(name)}, 0, false);
}

void Invalidator::listing_changed(NodeId directory) {
  post({Kind::kListing, directory, {}}, kRetryAfter.size(), false);
}

void Invalidator::attributes_changed(NodeId id) {
  post({Kind::kAttributes, id, {}}, kRetryAfter.size(), true);
}

void Invalidator::content_changed(NodeId id, uint64_t /*larger_size*/) {
  post({Kind::kContent, id, {}}, kRetryAfter.size(), true);
}

// Its name goes too, so this matters only to those who hold it. A live view hears of each listing.
void Invalidator::node_removed(NodeId id, const FileStat& last) {
  if (last.is_directory()) {
    if (!view_.is_live()) post({Kind::kListing, id, {}}, 0, false);
  } else if (files_.find(id)) {
    post({Kind::kAttributes, id, {}}, 0, false);
  }
}

void Invalidator::drop_pages_soon(NodeId id) {
  const MutexLock lock(mutex_);
  unfinished_.insert(++latest_number_);
  send_after(0s, {{Kind::kPages, id, {}}, 0, latest_number_});
}

void Invalidator::post(Subject subject, size_t tries_left, bool is_paced) {
  const MutexLock lock(mutex_);
  if (!unsent_.insert(subject).second) return;
  unfinished_.insert(unfinished_.end(), ++latest_number_);
  SteadyClock::duration delay = 0s;
  if (is_paced) {
    const SteadyClock::time_point now = SteadyClock::now();
    delay = paused_until_ - now;
    if (delay <= 0s) paused_until_ = now + kPause;
  }
  send_after(delay, {std::move(subject), tries_left, latest_number_});
}

void Invalidator::send_after(SteadyClock::duration delay, Notice notice) {
  if (delay <= 0s) {
    crew_.add([this, notice = std::move(notice)]() mutable { deliver(std::move(notice)); });
    return;
  }
  const auto added = delayed_.emplace(SteadyClock::now() + delay, std::move(notice));
  if (added == delayed_.begin()) timer_changed_.notify_one();
}

void Invalidator::deliver(Notice notice) {
  MutexLock lock(mutex_);
  // A retry is not among the unsent, lest a new change should have to wait for it.
  if (notice.number != 0 || std::get<Kind>(notice.subject) == Kind::kPages) {
    unsent_.erase(notice.subject);
  }
  lock.unlock();
  const bool has_arrived = send(notice.subject);
  lock.lock();
  unfinished_.erase(std::exchange(notice.number, 0));
  delivered_.notify_all();
  if (!has_arrived && notice.tries_left > 0) {
    const SteadyClock::duration delay = kRetryAfter[--notice.tries_left];
    send_after(delay, std::move(notice));
  }
}

bool Invalidator::send(const Subject& subject) {
  const auto& [kind, id, name] = subject;
  if (kind == Kind::kName) {
    kernel_.drop_name(id, name);
    return true;
  }
  return kind == Kind::kListing ? kernel_.drop_pages(id) : send_for_file(kind, id);
}

// A file's invalidations must be in step with its READs, even if it is opened just now.
bool Invalidator::send_for_file(Kind kind, NodeId id) {
  OpenFiles::Use use;
  view_.with_file(id, {}, [&](const View::FileState& state) { use = files_.use(id, state.size); });
  if (!use) use = files_.find(id, true);
  if (!use) return kernel_.drop_attributes(id);
  const bool is_known = use.pages().invalidate(kind == Kind::kPages, kind == Kind::kAttributes);
  if (kind == Kind::kContent && use.pages().file()) {
    const MutexLock lock(mutex_);
    const Subject pages{Kind::kPages, id, {}};
    if (unsent_.insert(pages).second) send_after(kPagesAfter, {pages, kRetryAfter.size(), 0});
  }
  return is_known;
}

void Invalidator::wait() {
  const MutexLock lock(mutex_);
  const uint64_t target = latest_number_;
  while (!unfinished_.empty() && *unfinished_.begin() <= target) delivered_.wait(mutex_);
}

void Invalidator::run_timer() {
  MutexLock lock(mutex_);
  while (!is_ending_) {
    if (delayed_.empty()) {
      timer_changed_.wait(mutex_);
    } else if (const auto rest = delayed_.begin()->first - SteadyClock::now(); rest > 0s) {
      timer_changed_.wait_for(mutex_, rest);
    } else {
      send_after(0s, std::move(delayed_.extract(delayed_.begin()).mapped()));
      // Many can be due at once, and a writer of the tree may be waiting for the lock.
      lock.unlock();
      lock.lock();
    }
  }
}

}  // namespace sievefs
