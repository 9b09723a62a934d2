#include <gmock/gmock.h>

#include <future>

#include "rig.h"
#include "sievefs/update/events.h"

namespace sievefs {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Pair;

std::map<std::string, Write> writes_in(const EventBatch& batch) {
  std::map<std::string, Write> writes;
  for (const Recheck& recheck : batch.rechecks) {
    for (const auto& [name, hint] : recheck.names) writes[recheck.path + "/" + name] = hint.write;
  }
  return writes;
}

class UpdaterTest : public testing::Test {
 protected:
  Rig& start(const std::vector<Rule>& rules = {}) {
    Selection selection;
    selection.source = source_.path();
    selection.filter.common = rules;
    return rig_.emplace(selection, environment_);
  }
  ~UpdaterTest() override { environment_.resume(); }

  Scratch source_;
  FaultyEnvironment environment_;
  std::optional<Rig> rig_;
};

TEST_F(UpdaterTest, AStuckLookHoldsUpNoOtherName) {
  source_.write("d/old", "old");
  Rig& rig = start();
  environment_.stall_after_stat_of("stuck");
  source_.write("d/stuck", "s");
  rig.updater.collect_changes();
  environment_.wait_until_stalled();

  source_.write("d/new", "new");
  source_.write("e/other", "other");
  EXPECT_EQ(rig.read(rig.find("d/new")), "new");
  EXPECT_THAT(rig.list(kRootNode), ElementsAre("d", "e"));
  EXPECT_THAT(rig.list(rig.find("e")), ElementsAre("other"));
  environment_.resume();
  EXPECT_THAT(rig.list(rig.find("d")), ElementsAre("new", "old", "stuck"));
}

TEST_F(UpdaterTest, RepeatedTouchesHideNoOtherEvent) {
  source_.write("d/a", "old");
  source_.write("e/a", "old");
  Rig& rig = start();
  for (int round = 0; round < 3; ++round) {
    if (round == 1) source_.write("d/a", "new");
    for (const char* file : {"d/a", "e/a"}) ASSERT_EQ(::chmod((source_ / file).c_str(), 0600), 0);
  }
  EXPECT_THAT(writes_in(take_events(rig.watches, rig.catalog.index)),
              ElementsAre(Pair("/d/a", Write::kFinished), Pair("/e/a", Write::kNone)));
}

TEST_F(UpdaterTest, AWriteIsFollowedThroughRepeatedRenames) {
  source_.write("d/a", "old");
  source_.write("e/other", "old");
  Rig& rig = start();
  source_.write("d/a", "new");
  for (int round = 0; round < 3; ++round) {
    std::filesystem::rename(source_ / "d/a", source_ / "e/b");
    std::filesystem::rename(source_ / "e/b", source_ / "d/a");
  }
  std::filesystem::rename(source_ / "d/a", source_ / "e/c");
  std::filesystem::rename(source_ / "e/other", source_ / "d/a");
  std::filesystem::rename(source_ / "d/a", source_ / "d/unwritten");
  const EventBatch batch = take_events(rig.watches, rig.catalog.index);
  EXPECT_THAT(writes_in(batch), testing::IsSupersetOf({Pair("/e/c", Write::kFinished),
                                                       Pair("/d/unwritten", Write::kNone)}));
  EXPECT_FALSE(batch.has_untraced_write);

  source_.write("e/c", "newer");
  std::filesystem::remove(source_ / "e/c");
  EXPECT_TRUE(take_events(rig.watches, rig.catalog.index).has_untraced_write);
}

TEST_F(UpdaterTest, ANewDirectoryThatIsStuckIsNotLeftOut) {
  Rig& rig = start();
  environment_.stall_after_stat_of("stuck");
  source_.write("d/stuck", "s");
  EXPECT_THAT(rig.list(kRootNode), ElementsAre("d"));
  environment_.resume();
  EXPECT_THAT(rig.list(rig.find("d")), ElementsAre("stuck"));
}

TEST_F(UpdaterTest, AnEarlierLookDoesNotUndoALaterOne) {
  source_.write("d/a", "a");
  Rig& rig = start();
  environment_.stall_after_stat_of("a");
  auto rescan =
      std::async(std::launch::async, [&] { rig.updater.rescan(Patience::kWaitForAnything); });
  environment_.wait_until_stalled();
  std::filesystem::remove(source_ / "d/a");
  source_.write("d/b", "b");
  EXPECT_THAT(rig.list(rig.find("d")), ElementsAre("b"));
  environment_.resume();
  rescan.get();
  EXPECT_THAT(rig.list(rig.find("d")), ElementsAre("b"));
}

TEST_F(UpdaterTest, ADirectoryThatIsNeverReadHealsToo) {
  source_.write("d/too-deep", "t");
  Rule depth = glob_rule(Rule::Kind::kMaxDepth, "");
  depth.number = 1;
  Rig& rig = start({depth});
  Finding failed;
  failed.error = EIO;
  rig.catalog.index.write()->put(kRootNode, "d", failed);
  EXPECT_THAT(rig.list(kRootNode), ElementsAre());
  EXPECT_THAT(describe_unreadable(*rig.catalog.index.read()), ElementsAre());
}

TEST_F(UpdaterTest, AgesFollowTheClock) {
  source_.write("a", "a");
  Rule older = glob_rule(Rule::Kind::kOlder, "");
  older.time = Age(1h);
  Rig& rig = start({older});
  environment_.skip_ahead(59min);
  EXPECT_THAT(rig.list(kRootNode), ElementsAre());
  environment_.skip_ahead(2min);
  EXPECT_THAT(rig.list(kRootNode), ElementsAre("a"));
}

TEST_F(UpdaterTest, AFileIsPushedOnceItHasSettledAndKeptFromThen) {
  source_.write("a", "a");
  Rig& rig = start();
  const auto open = [&] {
    const OpenFiles::Opened opened = rig.cache.open(Rig::kCaller, rig.find("a"), false);
    rig.cache.release(rig.find("a"), opened.handle);
    return opened.decision;
  };
  EXPECT_EQ(open(), OpenDecision::kDrop);
  environment_.skip_ahead(2 * kSettlingTime);
  EXPECT_EQ(open(), OpenDecision::kPush);
  EXPECT_EQ(open(), OpenDecision::kKeep);
  source_.write("a", "b");
  EXPECT_EQ(open(), OpenDecision::kDrop);
}

TEST_F(UpdaterTest, ARefusalDoesNotLetALaterOpenHaveAReplacedFile) {
  source_.write("a", "old");
  source_.write("b", "b");
  environment_.skip_ahead(2 * kSettlingTime);
  Rig& rig = start();
  const NodeId a = rig.find("a");
  const NodeId b = rig.find("b");
  const HandleId held = rig.cache.open(Rig::kCaller + 1, a, false).handle;
  std::filesystem::remove(source_ / "b");
  EXPECT_THROW(rig.cache.open(Rig::kCaller, b, false), Gone);
  EXPECT_EQ(rig.cache.refuse(Rig::kCaller, b), ESTALE);

  source_.write("draft", "new");
  std::filesystem::rename(source_ / "draft", source_ / "a");
  EXPECT_THROW(rig.cache.open(Rig::kCaller, a, false), Gone);
  EXPECT_EQ(rig.read(rig.find("a")), "new");
  rig.cache.release(a, held);
}

TEST_F(UpdaterTest, AFaultInTheNextFileDoesNotReachThisOnesOpener) {
  for (const char* name : {"a", "b", "c"}) source_.write(name, name);
  environment_.skip_ahead(2 * kSettlingTime);
  Rig& rig = start();
  for (const char* name : {"a", "b"}) {
    const NodeId id = rig.find(name);
    const OpenFiles::Opened opened = rig.cache.open(Rig::kCaller, id, false);
    environment_.fail(1, EIO, true);
    rig.cache.push_next(id, opened);
    environment_.heal();
    rig.cache.release(id, opened.handle);
  }
  EXPECT_TRUE(environment_.has_failed());
  EXPECT_EQ(rig.read(rig.find("c")), "c");
}

TEST(Crew, StuckTasksHoldUpNoOthers) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future().share();
  std::promise<void> done;
  Crew crew(1, 1ms);
  for (int i = 0; i < 20; ++i) crew.add([released] { released.wait(); });
  crew.add([&] { done.set_value(); });
  EXPECT_EQ(done.get_future().wait_for(60s), std::future_status::ready);
  release.set_value();
}

}  // namespace
}  // namespace sievefs
