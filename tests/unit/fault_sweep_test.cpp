// Fails each call to the source in turn. Every answer must be right or be that error, and must be
// right again once the fault has passed.

#include <gmock/gmock.h>

#include <functional>

#include "rig.h"
#include "sievefs/splits/splits_directory.h"

namespace sievefs {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

std::string numbered_lines(size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += "line " + std::to_string(i) + '\n';
  return text;
}

// What a walk of the view met.
struct Walk {
  Files files;
  std::map<std::string, int> errors;

  void visit(Rig& rig, NodeId id, const std::string& path) {
    for (const std::string& name : rig.list(id)) {
      try {
        const auto node = rig.cache.lookup(Rig::kCaller, id, name);
        ASSERT_TRUE(node) << path << name << " is listed, but cannot be looked up";
        if (node->is_file()) files[path + name] = rig.read(node->id);
        if (S_ISDIR(node->attributes.st_mode)) visit(rig, node->id, path + name + '/');
        if (S_ISLNK(node->attributes.st_mode)) {
          files[path + name] = rig.read(rig.find(rig.view.read_link(node->id)));
        }
      } catch (const Error& error) {
        errors[path + name] = error.code();
      }
    }
  }

  explicit Walk(Rig& rig) {
    try {
      visit(rig, kRootNode, "");
    } catch (const Error& error) {
      errors[""] = error.code();
    }
  }

  bool has_error_on_way_to(const std::string& path) const {
    return std::ranges::any_of(errors, [&](const auto& error) {
      return error.first.empty() || path == error.first || path.starts_with(error.first + '/');
    });
  }
};

// The errno, and whether the calls after the first that fails do so too.
class FaultSweep : public testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  static int error() { return std::get<0>(GetParam()); }

  // Runs the trial once for each call that it makes after begin_fault(), on a fresh source.
  void sweep(const std::function<void()>& trial) {
    for (position_ = 0; !HasFailure(); ++position_) {
      SCOPED_TRACE("failing call " + std::to_string(position_));
      make_source();
      trial();
      if (!environment_->has_failed()) break;
    }
    EXPECT_GE(position_, 3) << "the trial hardly reached the source";
  }

  void begin_fault() { environment_->fail(position_, error(), std::get<1>(GetParam())); }
  void end_fault() { environment_->heal(); }

  void put(const std::string& name, const std::string& text) {
    source_->write(name, text);
    if (name.ends_with(".log")) wanted_[name] = text;
  }

  void change_source() {
    put("a.log", "rewritten\n");
    put("d/new.log", "new\n");
    put("fresh/deep/f.log", "fresh\n");
    put("hidden/first.log", "first\n");
    fs::remove(*source_ / "d/b.log");
    wanted_.erase("d/b.log");
    fs::rename(*source_ / "d/e", *source_ / "moved");
    wanted_["moved/c.log"] = wanted_.extract("d/e/c.log").mapped();
    wanted_["link.log"] = wanted_["a.log"];
  }

  void expect_right_or_error(Rig& rig) {
    const Walk walk(rig);
    for (const auto& [path, text] : walk.files) {
      EXPECT_TRUE(wanted_.contains(path) && wanted_[path] == text) << path << " is wrong";
    }
    for (const auto& [path, text] : wanted_) {
      EXPECT_TRUE(walk.files.contains(path) || walk.has_error_on_way_to(path))
          << path << " is missing";
    }
    for (const auto& [path, code] : walk.errors) {
      EXPECT_EQ(code, error()) << path;
      EXPECT_FALSE(path.ends_with(".tmp")) << path << " is rejected";
    }
  }

  // With no sync, and no rescan.
  void expect_right(Rig& rig) {
    const Walk walk(rig);
    EXPECT_TRUE(walk.files == wanted_);
    EXPECT_THAT(walk.errors, testing::IsEmpty());
    EXPECT_THAT(describe_unreadable(*rig.catalog.index.read()), testing::IsEmpty());
  }

  void sweep_plan(const RecordOptions& records);
  void sweep_open_and_read(bool is_at_rest, bool changes) {
    sweep([&] {
      if (is_at_rest) environment_->skip_ahead(2 * kSettlingTime);
      Rig rig(selection_, *environment_);
      if (changes) put("large.log", numbered_lines(25'000));
      begin_fault();
      for (const char* name : {"large.log", "d/b.log", "link.log"}) {
        try {
          EXPECT_TRUE(rig.read(rig.find(name)) == wanted_[name]) << name;
        } catch (const Error& failure) {
          EXPECT_EQ(failure.code(), error()) << failure.what();
        }
      }
      end_fault();
      expect_right(rig);
    });
  }

  std::unique_ptr<Scratch> source_;
  std::unique_ptr<FaultyEnvironment> environment_;
  Selection selection_;
  Files wanted_;

 private:
  void make_source() {
    source_ = std::make_unique<Scratch>();
    environment_ = std::make_unique<FaultyEnvironment>();
    environment_->shorten_reads_to(48 << 10);
    wanted_.clear();
    put("a.log", "a\n");
    put("large.log", numbered_lines(20'000));
    put("rejected.tmp", "r\n");
    put("d/b.log", "b\n");
    put("d/e/c.log", "c\n");
    put("hidden/rejected.tmp", "r\n");
    fs::create_symlink("d/../a.log", *source_ / "link.log");
    wanted_["link.log"] = wanted_["a.log"];
    selection_ = {};
    selection_.source = source_->path();
    selection_.filter.common = {glob_rule(Rule::Kind::kGlob, "*.log")};
    selection_.follow_links = true;
    selection_.scan_threads = 1;
  }

  int position_ = 0;
};

TEST_P(FaultSweep, Scan) {
  sweep([&] {
    begin_fault();
    std::optional<Rig> rig;
    try {
      rig.emplace(selection_, *environment_);
    } catch (const UsageError& refusal) {
      EXPECT_THAT(refusal.what(), testing::HasSubstr(describe_errno(error())));
      return;
    }
    if (std::get<1>(GetParam())) expect_right_or_error(*rig);
    end_fault();
    expect_right(*rig);
  });
}

TEST_P(FaultSweep, Event) {
  sweep([&] {
    Rig rig(selection_, *environment_);
    change_source();
    begin_fault();
    expect_right_or_error(rig);
    end_fault();
    expect_right(rig);
  });
}

TEST_P(FaultSweep, GitignoreAndLinks) {
  sweep([&] {
    selection_.follow_links = false;
    selection_.filter.gitignore = true;
    put(".git/HEAD", "");
    put("d/.gitignore", "secret.log\n");
    source_->write("d/e/secret.log", "secret\n");
    fs::remove(*source_ / "link.log");
    fs::create_symlink("a.log", *source_ / "link.log");
    Rig rig(selection_, *environment_);
    put("d/.gitignore", "secret.log\nnew.log\n");
    source_->write("d/e/new.log", "secret\n");
    fs::rename(*source_ / "link.log", *source_ / "moved.log");
    wanted_["moved.log"] = wanted_.extract("link.log").mapped();
    begin_fault();
    expect_right_or_error(rig);
    end_fault();
    expect_right(rig);
  });
}

TEST_P(FaultSweep, Rescan) {
  sweep([&] {
    Rig rig(selection_, *environment_);
    change_source();
    // The events are lost.
    std::array<char, 1 << 16> events{};
    ASSERT_GT(::read(rig.watches.fd(), events.data(), events.size()), 0);
    begin_fault();
    rig.updater.rescan(Patience::kWaitForAnything);
    if (std::get<1>(GetParam())) expect_right_or_error(rig);
    end_fault();
    expect_right(rig);
  });
}

TEST_P(FaultSweep, OpenAndReadAtRest) { sweep_open_and_read(true, false); }
TEST_P(FaultSweep, OpenAndReadUnsettled) { sweep_open_and_read(false, false); }
TEST_P(FaultSweep, OpenAndReadAfterAChange) { sweep_open_and_read(false, true); }

std::string read_all_lines(SplitsDirectory& splits) {
  std::string all;
  for (const SplitsDirectory::Entry& entry : splits.list(kLines)) {
    const VirtualFilePtr file = splits.open(entry.id);
    std::string text(file->size(), '\0');
    text.resize(file->read(0, text));
    all += text;
  }
  return all;
}

void FaultSweep::sweep_plan(const RecordOptions& records) {
  sweep([&] {
    Rig rig(selection_, *environment_);
    Packing packing{.records = records};
    packing.cut_lines = true;
    packing.split_size = 100'000;
    const auto planner = std::make_shared<Planner>(rig.catalog, PlanOptions{{packing}, {}});
    SplitsDirectory splits(planner, {.catch_up = [&](bool) { rig.view.catch_up_everywhere(true); },
                                     .must_be_whole = true});
    change_source();
    std::string whole;
    for (const auto& [path, text] : wanted_) whole += text;
    begin_fault();
    try {
      EXPECT_TRUE(read_all_lines(splits) == whole);
    } catch (const Error& failure) {
      EXPECT_EQ(failure.code(), error()) << failure.what();
    }
    end_fault();
    EXPECT_TRUE(read_all_lines(splits) == whole);
  });
}

TEST_P(FaultSweep, Plan) { sweep_plan({}); }
TEST_P(FaultSweep, PlanOfGrowingTables) {
  sweep_plan({.format = RecordFormat::kCsv, .append_only = true});
}

INSTANTIATE_TEST_SUITE_P(Errors, FaultSweep,
                         testing::Combine(testing::Values(EIO, EACCES, ESTALE), testing::Bool()),
                         [](const auto& one) {
                           return ::strerrorname_np(std::get<0>(one.param)) +
                                  std::string(std::get<1>(one.param) ? "Lasting" : "Once");
                         });

}  // namespace
}  // namespace sievefs
