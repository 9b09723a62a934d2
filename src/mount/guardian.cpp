#include "sievefs/mount/guardian.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <vector>

#include "sievefs/base/error.h"
#include "sievefs/mount/mountpoint.h"

namespace sievefs {
namespace {

// A message that carries one descriptor and a NUL-terminated path.
struct DescriptorMessage {
  std::array<char, PATH_MAX> path{};
  iovec part{path.data(), path.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &part, 1, control.data(), control.size(), 0};

  cmsghdr* header() { return reinterpret_cast<cmsghdr*>(control.data()); }
};

// Negative if the daemon ended before it mounted.
int receive_descriptor(int socket, DescriptorMessage& received) {
  int fd = -1;
  if (::recvmsg(socket, &received.message, MSG_WAITALL) == PATH_MAX &&
      received.message.msg_controllen > 0) {
    std::memcpy(&fd, CMSG_DATA(received.header()), sizeof fd);
  }
  return fd;
}

}  // namespace

bool fail_request(int fuse_fd, uint64_t unique, int error) {
  const fuse_out_header reply{sizeof reply, -error, unique};
  return ::write(fuse_fd, &reply, sizeof reply) > 0;
}

Guardian::Guardian() {
  void* memory = ::mmap(nullptr, kMostRequests * sizeof(Slot), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (memory == MAP_FAILED ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("start", "the daemon");
  }
  slots_ = static_cast<Slot*>(memory);
  socket_ = UniqueFd(ends[0]);
  const UniqueFd its_end(ends[1]);
  const pid_t daemon = ::getpid();
  process_ = ::fork();
  if (process_ < 0) throw_errno("start", "the daemon");
  if (process_ > 0) return;

  // It must outlive whatever ends the daemon: a signal to the group, or `pkill sievefs`.
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::setsid();
  ::prctl(PR_SET_NAME, "view-guardian");
  ::prctl(PR_SET_PDEATHSIG, SIGRTMIN);
  if (::getppid() != daemon || ::chdir("/") != 0) ::_exit(0);
  ::dup2(its_end.get(), 0);
  ::closefrom(1);
  run(0);
}

void Guardian::guard(int fuse_fd, const std::string& auto_unmount_path) const {
  DescriptorMessage sent;
  auto_unmount_path.copy(sent.path.data(), sent.path.size() - 1);
  *sent.header() = {CMSG_LEN(sizeof fuse_fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(sent.header()), &fuse_fd, sizeof fuse_fd);
  if (::sendmsg(socket_.get(), &sent.message, MSG_NOSIGNAL) != PATH_MAX) {
    throw_errno("start", "the daemon");
  }
}

void Guardian::dismiss_if_idle(int fuse_fd) const {
  pollfd connection{fuse_fd, 0, 0};
  if (::poll(&connection, 1, 0) == 1 && ::kill(process_, SIGKILL) == 0) {
    ::waitpid(process_, nullptr, 0);
  }
}

void Guardian::run(int socket) const {
  DescriptorMessage received;
  const int fuse_fd = receive_descriptor(socket, received);
  if (fuse_fd < 0) ::_exit(0);
  sigset_t death;
  ::sigemptyset(&death);
  ::sigaddset(&death, SIGRTMIN);
  while (::sigwaitinfo(&death, nullptr) < 0) continue;

  // The socket closes with the daemon's last thread. Closing `fuse_fd` then ends the connection.
  std::vector<char> request(kRequestRoom);
  std::array<pollfd, 2> waits{{{socket, POLLIN, 0}, {fuse_fd, POLLIN, 0}}};
  std::vector<uint64_t> failed(kMostRequests);
  for (int timeout = 0; ::poll(waits.data(), waits.size(), timeout) >= 0 && waits[0].revents == 0;
       timeout = 20) {
    for (size_t i = 0; i < kMostRequests; ++i) {
      const uint64_t unique = header(i).unique;
      if (std::exchange(failed[i], unique) != unique) fail_request(fuse_fd, unique, ENOTCONN);
    }
    while (::read(fuse_fd, request.data(), request.size()) > 0) {
      fail_request(fuse_fd, reinterpret_cast<fuse_in_header*>(request.data())->unique, ENOTCONN);
    }
    if (errno == ENODEV) break;
  }
  ::close(fuse_fd);  // remove_dead_views() calls statfs, which would wait for an open connection.
  if (received.path[0] != '\0') remove_dead_views(received.path.data());
  ::_exit(0);
}

}  // namespace sievefs
