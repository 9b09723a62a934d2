// One writer changes files in a source while readers check them through a view.
//
// Usage: race SOURCE VIEW CHANGE SIZE READERS READS
//   CHANGE  append: add up to 200 bytes; rewrite: truncate, then write a new size;
//           overwrite: write the same size again, without truncating
//   SIZE    how large the files are, roughly
//   READERS how many there are, up to four
//   READS   how many reads that return bytes to make, at least
//
// Each round races over a new file that has been at rest. In turn, no readers, two and all of them
// open it before the first write and keep it; the others open it anew for each pass. The first,
// second, third or fourth reader, if there is one, uses sendfile. The upper half of each byte tells
// its offset and is never zero, and the lower half tells which write made it.
//
// The counts are printed as JSON, and the first few wrong reads on standard error.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kFilesAtRest = 12;
constexpr long kMostWritesInRound = 500;
constexpr long kMostReadsInRound = 10'000;
constexpr long kLargestAppend = 200;
constexpr long kReadSize = 65536;
constexpr auto kRest = 2100ms;

struct Counts {
  std::atomic<long> reads = 0;
  std::atomic<long> exact_passes = 0;  // Those that no write overlapped.
  std::atomic<long> wrong = 0;
  std::mutex mutex;
  std::map<std::string, long> failed;  // By call and errno.
};

struct Round {
  std::string source;
  std::string view;
  Clock::time_point made;
  std::atomic<long> step = 0;  // Odd from before the writer opens until it has closed.
  std::atomic<long> size = 0;  // When the writer last closed.
  std::atomic<int> ready = 0;
  std::atomic<bool> over = false;
};

Counts counts;
std::string change;
int reader_count = 0;
std::vector<unsigned char> offset_marks;

// Counts a reader's call if it failed.
bool succeeded(long returned, const char* call) {
  if (returned >= 0) return true;
  const std::string cause = std::string(call) + " " + strerrorname_np(errno);
  const std::lock_guard lock(counts.mutex);
  ++counts.failed[cause];
  return false;
}

void count_wrong(const Round& round, const char* what, long offset, bool kept) {
  if (++counts.wrong > 5) return;
  std::fprintf(stderr, "%s, %s: %s at %ld\n", round.view.c_str(),
               kept ? "kept open" : "opened anew", what, offset);
}

int version_at(long step) { return change == "append" ? 0 : static_cast<int>(step / 2 % 16); }

void write_range(Round& round, int flags, long from, long to) {
  std::vector<unsigned char> bytes(offset_marks.begin() + from, offset_marks.begin() + to);
  const int version = version_at(round.step + 1);
  for (unsigned char& byte : bytes) byte |= version;
  const int file = open(round.source.c_str(), O_WRONLY | flags, 0644);
  if (file < 0 || pwrite(file, bytes.data(), bytes.size(), from) != to - from || close(file) != 0) {
    std::perror(round.source.c_str());
    _exit(1);
  }
  round.size = to;
}

class Reader {
 public:
  Reader(Round& round, bool keeps, bool sends, bool follows)
      : round_(round), keeps_(keeps), sends_(sends), follows_(follows) {}

  void run() {
    spool_ = memfd_create("spool", 0);
    int kept = -1;
    if (keeps_) succeeded(kept = open(round_.view.c_str(), O_RDONLY), "open");
    pass(kept);
    ++round_.ready;
    while (!round_.over) {
      pass(kept);
      // One who never paused would make all the reads, and leave few to one who streams.
      follows_&& round_.size >= (1 << 20) ? std::this_thread::sleep_for(500us)
                                          : std::this_thread::yield();
    }
    if (kept >= 0) close(kept);
    close(spool_);
  }

 private:
  long read_at(int file, off_t offset) {
    if (!sends_) return pread(file, bytes_.data(), kReadSize, offset);
    lseek(spool_, 0, SEEK_SET);
    const long size = sendfile(spool_, file, &offset, kReadSize);
    return size <= 0 ? size : pread(spool_, bytes_.data(), size, 0);
  }

  // Reads to the end of the file: all of it, or for a follower the last pages.
  void pass(int kept) {
    const long step = round_.step;
    const long size = round_.size;
    const int file = kept >= 0 ? kept : open(round_.view.c_str(), O_RDONLY);
    if (!succeeded(file, "open")) return;
    const int version = version_at(step);
    long offset = follows_ ? std::max(0L, size - 6000) : 0;
    int differences = 0;
    long got = 0;
    for (; (got = read_at(file, offset)) > 0; offset += got) {
      ++counts.reads;
      if (offset + got > std::ssize(offset_marks)) {
        count_wrong(round_, "bytes beyond any end", offset, keeps_);
        break;
      }
      int here = 0;
      for (long i = 0; i < got; ++i) here |= bytes_[i] ^ (offset_marks[offset + i] | version);
      if (here > (change == "append" ? 0 : 15)) {
        const bool nul = std::memchr(bytes_.data(), 0, got) != nullptr;
        count_wrong(round_, nul ? "a NUL in the read" : "a foreign byte in the read", offset,
                    keeps_);
      }
      differences |= here;
    }
    const bool undisturbed = step % 2 == 0 && round_.step == step;
    if (succeeded(got, sends_ ? "sendfile" : "read") && kept < 0) {
      if (undisturbed) ++counts.exact_passes;
      if (undisturbed && (differences != 0 || offset != size)) {
        count_wrong(round_, "not what was last written, ending", offset, keeps_);
      } else if (change != "rewrite" && offset < size) {
        count_wrong(round_, "an early end", offset, keeps_);
      }
    }
    if (kept < 0) close(file);
  }

  Round& round_;
  bool keeps_;
  bool sends_;
  bool follows_;
  int spool_ = -1;
  std::vector<unsigned char> bytes_ = std::vector<unsigned char>(kReadSize);
};

void write_once(Round& round, long usual_size, std::mt19937& chance) {
  ++round.step;
  if (change == "append") {
    write_range(round, O_APPEND, round.size, round.size + 1 + chance() % kLargestAppend);
  } else if (change == "rewrite") {
    write_range(round, O_TRUNC, 0, usual_size / 2 + chance() % usual_size);
  } else {
    write_range(round, 0, 0, usual_size);
  }
  ++round.step;
}

void play(Round& round, int number, long usual_size, long reads) {
  std::this_thread::sleep_until(round.made + kRest);
  const int keepers = number % 3 * 2;
  std::vector<std::thread> readers;
  readers.reserve(reader_count);
  for (int i = 0; i < reader_count; ++i) {
    // Of a file that only grows, all read just the end, but for one if it is large enough to
    // stream.
    const bool follows = change == "append" && (i > 0 || usual_size < (1 << 20));
    readers.emplace_back(
        [&, i, follows] { Reader(round, i < keepers, i == number % 4, follows).run(); });
  }
  while (round.ready < reader_count) std::this_thread::sleep_for(200us);

  std::mt19937 chance(number);
  const long goal = counts.reads + reads;
  for (long write = 1; write <= kMostWritesInRound && (write <= 16 || counts.reads < goal);
       ++write) {
    write_once(round, usual_size, chance);
    const long exact = counts.exact_passes;
    std::this_thread::sleep_for(200us);
    // Now and then, let someone get through the file undisturbed.
    const auto limit = Clock::now() + (write % 8 == 0 && keepers < reader_count ? 50ms : 0ms);
    while (counts.exact_passes == exact && Clock::now() < limit) std::this_thread::sleep_for(200us);
  }
  round.over = true;
  for (std::thread& reader : readers) reader.join();
  unlink(round.source.c_str());
}

void print_counts() {
  std::cout << "{\"reads\": " << counts.reads << ", \"exact_passes\": " << counts.exact_passes
            << ", \"wrong\": " << counts.wrong << ", \"failed\": {";
  const char* separator = "";
  for (const auto& [cause, times] : counts.failed) {
    std::cout << separator << '"' << cause << "\": " << times;
    separator = ", ";
  }
  std::cout << "}}\n";
}

}  // namespace

int main(int count, char** words) {
  if (count != 7) {
    std::cerr << "Usage: race SOURCE VIEW append|rewrite|overwrite SIZE READERS READS\n";
    return 2;
  }
  change = words[3];
  const long size = std::stol(words[4]);
  reader_count = std::stoi(words[5]);
  const long reads = std::stol(words[6]);
  offset_marks.resize(2 * size + kMostWritesInRound * kLargestAppend);
  for (size_t i = 0; i < offset_marks.size(); ++i) offset_marks[i] = (1 + (i + i / 4093) % 15) << 4;

  std::deque<Round> resting;
  int made = 0;
  for (int number = 0; number < kFilesAtRest || counts.reads < reads; ++number) {
    while (resting.size() < kFilesAtRest) {
      Round& round = resting.emplace_back();
      const std::string name = "/" + std::to_string(made++);
      round.source = words[1] + name;
      round.view = words[2] + name;
      write_range(round, O_CREAT | O_EXCL, 0, size);
      round.made = Clock::now();
    }
    // A reader that only fails makes no reads, and more rounds would not change that.
    if (number >= kFilesAtRest && counts.reads == 0) break;
    play(resting.front(), number, size, std::min(reads / kFilesAtRest + 1, kMostReadsInRound));
    resting.pop_front();
  }
  print_counts();
}
