// A FUSE mirror of a folder, with the quirks and faults that real sources have.
//
// Usage: mirror FOLDER MOUNTPOINT [QUIRK]...
//   cache        lets the kernel keep names and attributes for 20 s
//   renumber     numbers files by path, and afresh once the kernel has evicted them
//   ignore-case  finds a name in any letter case
//   no-links     reports a link count of 0
//   no-types     lists entries without their types
//   slow-reads   takes 5 ms over each read
//   rich-lists   gives attributes with a listing, as NFS does
//   late-stats   lets a stat meet its faults only after it has taken the attributes
//   keep-pages   lets the kernel keep a file's bytes from one open to the next
//
// It prints a line once it is mounted, then takes commands on standard input until that ends:
//   fail ERRNO OFFSET OPERATION PATH   fails such calls; with an OFFSET other than -1, only the
//                                      reads that cover it
//   stall OPERATION PATH               holds such calls until the next `heal`
//   count OPERATION PATH               only counts them
//   delay MICROSECONDS                 makes every call take so long, and counts it
//   heal                               forgets all of the above
//   report                             does nothing
// OPERATION and PATH are wildcards, and paths start with '/'. Each command is answered with three
// numbers: the calls that have matched, the threads that made them, and the calls now held.

#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fuse.h>
#include <fuse_lowlevel.h>
#include <strings.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

namespace fs = std::filesystem;

// The faults that are in force.
class Faults {
 public:
  // Returns the errno that a call must give, or 0, after holding it for as long as it must stall.
  int meet(const char* operation, const char* path, off_t offset = 0, off_t size = 0) {
    std::this_thread::sleep_for(delay_.load());
    std::unique_lock lock(mutex_);
    const auto rule = std::find_if(rules_.begin(), rules_.end(), [&](const Rule& one) {
      return fnmatch(one.operation.c_str(), operation, 0) == 0 &&
             fnmatch(one.path.c_str(), path, 0) == 0 &&
             (one.offset < 0 || (offset <= one.offset && one.offset < offset + size));
    });
    if (rule == rules_.end()) return 0;
    ++calls_;
    threads_.insert(fuse_get_context()->pid);
    if (!rule->stalls) return rule->error;
    ++held_;
    healed_.wait(lock, [&, before = heals_] { return heals_ != before; });
    --held_;
    return 0;
  }

  std::string obey(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    const std::lock_guard lock(mutex_);
    if (command == "heal") {
      rules_.clear();
      delay_ = std::chrono::microseconds();
      ++heals_;
      healed_.notify_all();
    } else if (long microseconds = 0; command == "delay" && words >> microseconds) {
      delay_ = std::chrono::microseconds(microseconds);
      rules_.push_back({"*", "*"});
    } else if (command != "report") {
      Rule& rule = rules_.emplace_back();
      rule.stalls = command == "stall";
      if (command == "fail") words >> rule.error >> rule.offset;
      std::getline(words >> rule.operation >> std::ws, rule.path);
    }
    std::ostringstream answer;
    answer << calls_ << ' ' << threads_.size() << ' ' << held_;
    return answer.str();
  }

 private:
  struct Rule {
    std::string operation;
    std::string path;
    off_t offset = -1;
    int error = 0;
    bool stalls = false;
  };

  std::atomic<std::chrono::microseconds> delay_{};
  std::mutex mutex_;
  std::condition_variable healed_;
  std::vector<Rule> rules_;
  std::set<pid_t> threads_;
  long calls_ = 0;
  int held_ = 0;
  int heals_ = 0;
};

Faults faults;
fs::path folder;
std::set<std::string, std::less<>> quirks;

// libfuse gives such a name to a file that is removed while it is open.
bool is_removed(std::string_view name) { return name.starts_with(".fuse_hidden"); }

fs::path in_any_case(const fs::path& directory, const fs::path& name) {
  std::error_code error;
  if (fs::exists(fs::symlink_status(directory / name, error))) return directory / name;
  for (const auto& entry : fs::directory_iterator(directory, error)) {
    if (strcasecmp(entry.path().filename().c_str(), name.c_str()) == 0) return entry.path();
  }
  return directory / name;
}

// Where a path of the mount really is. Removed files wait at the top, so as not to fill a folder.
fs::path real(const fs::path& path) {
  if (is_removed(path.filename().native())) return folder / path.filename();
  fs::path found = folder;
  for (const fs::path& name : path.relative_path()) {
    found = quirks.contains("ignore-case") ? in_any_case(found, name) : found / name;
  }
  return found;
}

int result(ssize_t returned) { return returned < 0 ? -errno : static_cast<int>(returned); }

// Makes a system call on the real path, unless a fault says otherwise.
template <typename Call, typename... Arguments>
int forward(const char* operation, Call call, const char* path, Arguments... arguments) {
  if (const int error = faults.meet(operation, path)) return -error;
  return result(call(real(path).c_str(), arguments...));
}

void* start(fuse_conn_info* connection, fuse_config* config) {
  if (quirks.contains("rich-lists")) {
    connection->want &= ~FUSE_CAP_READDIRPLUS_AUTO;
    connection->max_background = 256;
  }
  config->use_ino = !quirks.contains("renumber");
  config->attr_timeout = config->entry_timeout = quirks.contains("cache") ? 20 : 0;
  config->negative_timeout = 0;
  config->kernel_cache = quirks.contains("keep-pages") ? 1 : 0;
  return nullptr;
}

int get_attributes(const char* path, struct stat* facts, fuse_file_info* file) {
  const bool is_late = quirks.contains("late-stats");
  if (const int error = is_late ? 0 : faults.meet("stat", path)) return -error;
  const int outcome = result(file ? fstat(file->fh, facts) : lstat(real(path).c_str(), facts));
  if (quirks.contains("no-links")) facts->st_nlink = 0;
  if (const int error = is_late ? faults.meet("stat", path) : 0) return -error;
  return outcome;
}

int read_link(const char* path, char* text, size_t size) {
  const int length = forward("readlink", readlink, path, text, size - 1);
  if (length >= 0) text[length] = '\0';
  return std::min(length, 0);
}

int list(const char* path, void* buffer, fuse_fill_dir_t fill, off_t offset,
         fuse_file_info* /*file*/, fuse_readdir_flags /*flags*/) {
  const int descriptor = forward("list", open, path, O_RDONLY | O_DIRECTORY | O_NOATIME);
  if (descriptor < 0) return descriptor;
  DIR* directory = fdopendir(descriptor);
  // libfuse passes attributes on only from a listing that goes page by page.
  const bool is_rich = quirks.contains("rich-lists");
  if (is_rich) seekdir(directory, offset);
  while (const dirent* entry = readdir(directory)) {
    struct stat facts = {};
    facts.st_ino = entry->d_ino;
    facts.st_mode = quirks.contains("no-types") ? 0 : DTTOIF(entry->d_type);
    if (is_removed(entry->d_name)) continue;
    if (!is_rich) {
      fill(buffer, entry->d_name, &facts, 0, {});
    } else if (fstatat(descriptor, entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
               fill(buffer, entry->d_name, &facts, entry->d_off, FUSE_FILL_DIR_PLUS) != 0) {
      break;
    }
  }
  return result(closedir(directory));
}

int create_file(const char* path, mode_t mode, fuse_file_info* file) {
  // The kernel gives each write its offset, and libfuse's buffers are not aligned.
  const int flags = (file->flags & ~(O_APPEND | O_DIRECT)) | O_NOATIME;
  const int descriptor = forward("open", open, path, flags, mode);
  file->fh = descriptor;
  return std::min(descriptor, 0);
}

int read_file(const char* path, char* bytes, size_t size, off_t offset, fuse_file_info* file) {
  if (const int error = faults.meet("read", path, offset, size)) return -error;
  if (quirks.contains("slow-reads")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return result(pread(file->fh, bytes, size, offset));
}

void add_reading(fuse_operations& all) {
  all.init = start;
  all.getattr = get_attributes;
  all.readlink = read_link;
  all.readdir = list;
  all.read = read_file;
  all.open = [](const char* path, fuse_file_info* file) { return create_file(path, 0, file); };
  all.release = [](const char*, fuse_file_info* file) { return result(close(file->fh)); };
  all.statfs = [](const char* path, struct statvfs* facts) {
    return forward("statfs", statvfs, path, facts);
  };
  all.getxattr = [](const char* path, const char* name, char* value, size_t size) {
    return forward("getxattr", lgetxattr, path, name, value, size);
  };
  all.listxattr = [](const char* path, char* names, size_t size) {
    return forward("listxattr", llistxattr, path, names, size);
  };
  all.lseek = [](const char*, off_t offset, int whence, fuse_file_info* file) -> off_t {
    const off_t found = lseek(file->fh, offset, whence);
    return found < 0 ? -errno : found;
  };
}

void add_writing(fuse_operations& all) {
  all.create = create_file;
  all.write = [](const char*, const char* bytes, size_t size, off_t offset, fuse_file_info* file) {
    return result(pwrite(file->fh, bytes, size, offset));
  };
  all.mkdir = [](const char* path, mode_t mode) { return forward("mkdir", mkdir, path, mode); };
  all.unlink = [](const char* path) { return forward("unlink", unlink, path); };
  all.rmdir = [](const char* path) { return forward("rmdir", rmdir, path); };
  all.symlink = [](const char* text, const char* path) {
    return result(symlink(text, real(path).c_str()));
  };
  all.link = [](const char* from, const char* to) {
    return forward("link", link, from, real(to).c_str());
  };
  all.rename = [](const char* from, const char* to, unsigned flags) {
    return flags != 0 ? -EINVAL : forward("rename", rename, from, real(to).c_str());
  };
  all.chmod = [](const char* path, mode_t mode, fuse_file_info*) {
    return forward("chmod", chmod, path, mode);
  };
  all.chown = [](const char* path, uid_t user, gid_t group, fuse_file_info*) {
    return forward("chown", lchown, path, user, group);
  };
  all.truncate = [](const char* path, off_t size, fuse_file_info*) {
    return forward("truncate", truncate, path, size);
  };
  all.utimens = [](const char* path, const timespec* times, fuse_file_info*) {
    return result(utimensat(AT_FDCWD, real(path).c_str(), times, AT_SYMLINK_NOFOLLOW));
  };
  all.setxattr = [](const char* path, const char* name, const char* value, size_t size, int flags) {
    return forward("setxattr", lsetxattr, path, name, value, size, flags);
  };
}

// Answers the kernel. libfuse's own loop stops at ten threads, which a few stalls would use up.
void serve(fuse_session* session) {
  static std::atomic<int> listening = 1;
  fuse_buf request = {};
  for (;;) {
    const int size = fuse_session_receive_buf(session, &request);
    if (size == -EINTR) continue;
    if (size <= 0) return;
    if (--listening == 0) {
      ++listening;
      std::thread(serve, session).detach();
    }
    fuse_session_process_buf(session, &request);
    ++listening;
  }
}

}  // namespace

int main(int count, char** words) {
  if (count < 3) {
    std::cerr << "Usage: mirror FOLDER MOUNTPOINT [QUIRK]...\n";
    return 2;
  }
  folder = words[1];
  quirks.insert(words + 3, words + count);
  umask(0);

  fuse_operations operations = {};
  add_reading(operations);
  add_writing(operations);
  fuse_args arguments = FUSE_ARGS_INIT(0, nullptr);
  fuse_opt_add_arg(&arguments, "mirror");
  fuse_opt_add_arg(&arguments, "-oallow_other");
  fuse* mirror = fuse_new(&arguments, &operations, sizeof operations, nullptr);
  if (mirror == nullptr || fuse_mount(mirror, words[2]) != 0) return 1;
  std::thread(serve, fuse_get_session(mirror)).detach();

  std::cout << "mounted\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << faults.obey(line) << '\n' << std::flush;
  }
  _exit(0);  // The kernel then fails whatever is still held.
}
