#include "sievefs/cache/shared_pages.h"

#include <gmock/gmock.h>

#include <thread>

#include "fakes.h"
#include "sievefs/base/error.h"
#include "sievefs/cache/page_size.h"
#include "sievefs/source/source.h"

namespace sievefs {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A file that was opened at rest, and ends 100 bytes into its third page.
class SharedPagesTest : public testing::Test {
 protected:
  static constexpr SharedPages::Reader kReader{7, 1};
  static constexpr int64_t kRefused = -1;

  SharedPagesTest() {
    resize(size_);
    pages_.attach(std::make_shared<const SourceFile>(std::move(source_.open_file("/a")->file)),
                  false);
  }

  void resize(uint64_t size) { scratch_.write("a", std::string(size, 'x')); }

  SharedPages::Told tell(uint64_t size, uint64_t era = SharedPages::latest_era(),
                         size_t openers = 1) {
    return pages_.prepare_to_tell({kReader.caller, size, era, false, kReader.handle, openers});
  }

  // The size of the reply.
  int64_t read(uint64_t first_page, size_t pages) {
    std::vector<char> buffer(pages * page_size());
    int64_t sent = kRefused;
    pages_.read(kReader, first_page * page_size(), buffer, [&](size_t count) {
      sent = static_cast<int64_t>(count);
      return true;
    });
    return sent;
  }

  static std::string store_up_to(uint64_t size) {
    return "store " + std::to_string(2 * page_size()) + "-" + std::to_string(size);
  }

  const uint64_t size_ = 2 * page_size() + 100;
  Scratch scratch_;
  Source source_{scratch_.path(), false};
  FakeKernel kernel_;
  SharedPages pages_{kernel_, 2, size_, false};
};

TEST_F(SharedPagesTest, AFileAtRestCostsTheKernelNothing) {
  pages_.make_exact(kReader, size_, pages_.changes());
  tell(size_);
  EXPECT_EQ(read(0, 4), size_);
  EXPECT_THAT(kernel_.take_calls(), IsEmpty());
  EXPECT_EQ(pages_.outdated_size(), std::nullopt);
}

TEST_F(SharedPagesTest, ThePaddedPageGoesBeforeTheSizeGrows) {
  resize(size_ + 50);
  tell(size_ + 50);
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop pages", store_up_to(size_ + 50)));
  tell(size_ + 50);
  EXPECT_THAT(kernel_.take_calls(), IsEmpty());
}

TEST_F(SharedPagesTest, OnlyTheFirstOpenerAfterAChangeDropsThePages) {
  pages_.note_change(size_);
  for (int opener = 0; opener < 3; ++opener) pages_.make_exact(kReader, size_, pages_.changes());
  pages_.invalidate(true, false);
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop pages"));
}

TEST_F(SharedPagesTest, AChangeDuringAnOpenIsLeftForTheNext) {
  pages_.note_change(size_);
  const uint64_t as_of = pages_.changes();
  pages_.note_change(size_ + 50);
  pages_.make_exact(kReader, size_, as_of);
  EXPECT_EQ(pages_.outdated_size(), size_ + 50);
  EXPECT_FALSE(pages_.push(std::string(size_, 'x'), pages_.changes()));
}

TEST_F(SharedPagesTest, AReadThatTheFileShrankUnderIsAnsweredOnlyOnItsSecondTry) {
  resize(10);
  EXPECT_EQ(read(0, 3), kRefused);
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop attributes"));
  EXPECT_EQ(read(0, 1), 10);
}

TEST_F(SharedPagesTest, ASecondTryThatCannotBeMadeSafeFailsByName) {
  resize(page_size() + 10);
  EXPECT_EQ(read(0, 3), kRefused);
  EXPECT_EQ(read(1, 1), 10);
  resize(5);
  EXPECT_THAT([&] { read(0, 1); }, testing::ThrowsMessage<Error>(testing::HasSubstr("'./a' kept")));
}

TEST_F(SharedPagesTest, AFileThatShrankBeforeItWasOpenedIsReadAtOnce) {
  resize(10);
  pages_.note_change(size_);
  pages_.make_exact(kReader, 10, pages_.changes());
  tell(10);
  EXPECT_EQ(read(0, 1), 10);
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop pages"));
}

TEST_F(SharedPagesTest, ASmallerSizeNeverClearsBytesThatReadersMaySee) {
  resize(10);
  tell(10);
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop pages"));
  tell(10);
  EXPECT_THAT(kernel_.take_calls(), IsEmpty());
}

TEST_F(SharedPagesTest, ASizeThatWasOvertakenOnItsWayChangesNothing) {
  const uint64_t era = SharedPages::latest_era();
  resize(size_ + 50);
  pages_.note_change(size_ + 50);
  pages_.make_exact(kReader, size_ + 50, pages_.changes());
  kernel_.take_calls();
  tell(size_, era);
  EXPECT_EQ(read(2, 1), 150);
  EXPECT_THAT(kernel_.take_calls(), IsEmpty());
}

// The file has just grown large, and its reader has begun on it.
class LeaseTest : public SharedPagesTest {
 protected:
  static constexpr uint64_t kLarge = 8 << 20;

  LeaseTest() {
    resize(kLarge);
    tell(kLarge);
    read_on();
    kernel_.take_calls();
  }

  void read_on() {
    const size_t pages = (128 << 10) / page_size();
    read(std::exchange(next_page_, next_page_ + pages), pages);
  }

  uint64_t next_page_ = 0;
};

TEST_F(LeaseTest, EachNeedsMoreReading) {
  EXPECT_TRUE(tell(kLarge).has_lease);
  EXPECT_FALSE(tell(kLarge).has_lease);
  read_on();
  EXPECT_TRUE(tell(kLarge).has_lease);
  EXPECT_THAT(kernel_.take_calls(), IsEmpty());
}

TEST_F(LeaseTest, AnOldSizeIsNotLeased) {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  resize(kLarge + 1);
  const SharedPages::Told told = tell(kLarge + 1);
  EXPECT_EQ(told.size, kLarge + 1);
  EXPECT_FALSE(told.has_lease);
}

TEST_F(LeaseTest, AFileThatHasShrunkIsNotLeased) { EXPECT_FALSE(tell(kLarge - 1).has_lease); }

TEST_F(LeaseTest, ThereIsNoneWhileAThreadThatWeDoNotKnowCouldRead) {
  EXPECT_FALSE(tell(kLarge, SharedPages::latest_era(), 2).has_lease);
  pages_.prepare_to_tell({kAnonymous, kLarge, SharedPages::latest_era(), false, kReader.handle});
  read_on();
  EXPECT_FALSE(tell(kLarge).has_lease);
}

TEST_F(LeaseTest, AFollowerIsNoObstacle) {
  pages_.prepare_to_tell({kReader.caller + 1, kLarge, SharedPages::latest_era(), false, 2, 2});
  EXPECT_TRUE(tell(kLarge, SharedPages::latest_era(), 2).has_lease);
}

TEST_F(LeaseTest, AnOpenerEndsIt) {
  EXPECT_TRUE(tell(kLarge).has_lease);
  pages_.make_exact({kAnonymous, 2}, kLarge, pages_.changes());
  EXPECT_THAT(kernel_.take_calls(), ElementsAre("drop pages"));
}

}  // namespace
}  // namespace sievefs
