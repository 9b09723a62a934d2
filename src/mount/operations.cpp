#include "sievefs/mount/operations.h"

#include <spdlog/spdlog.h>

#include "sievefs/base/error.h"
#include "sievefs/mount/guardian.h"

namespace sievefs {
namespace {

Handlers& handlers_in(void* data) { return **static_cast<std::optional<Handlers>*>(data); }

// These answer a question, and tell of nothing amiss.
bool is_routine(const Error& error, fuse_ino_t node) {
  return error.code() == EOPNOTSUPP || error.code() == ENAMETOOLONG ||
         (error.code() == EACCES && SplitsHandlers::owns(node));
}

// Returns the errno with which to answer a request that failed with `code`.
int to_reply_errno(int code) {
  // ENOSYS would make the kernel stop sending such requests for the whole mount.
  if (code == ENOSYS || code == kKernelEnotsupp) return EOPNOTSUPP;
  // The kernel rejects a reply with a larger errno, and the request then stays pending.
  constexpr int kMaxReplyErrno = 511;
  return code > 0 && code <= kMaxReplyErrno ? code : EIO;
}

// Returns the value of the last max_read option, or 0 if there is none.
unsigned find_max_read(const MountOptions& options) {
  constexpr std::string_view kPrefix = "max_read=";
  unsigned max_read = 0;
  for (const std::string& option : options.fuse_options) {
    if (option.starts_with(kPrefix)) max_read = std::strtoul(&option[kPrefix.size()], nullptr, 10);
  }
  return max_read;
}

// The one place where errors become replies.
template <typename Call>
void answer(fuse_req_t request, fuse_ino_t node, const Call& call) {
  Handlers& handlers = handlers_in(fuse_req_userdata(request));
  try {
    call(handlers);
  } catch (const Gone&) {
    fuse_reply_err(request, handlers.parts.cache.refuse(caller_of(request), node));
  } catch (const Error& error) {
    if (dynamic_cast<const MemberChanged*>(&error) != nullptr) {
      handlers.parts.updater.record_changed_member();
    }
    const bool is_news = !is_routine(error, node) && handlers.parts.errors.add(error.what());
    spdlog::log(is_news ? spdlog::level::warn : spdlog::level::debug, "{}", error.what());
    fuse_reply_err(request, to_reply_errno(error.code()));
  } catch (const std::exception& error) {
    spdlog::error("a request failed: {}", error.what());
    fuse_reply_err(request, dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? ENOMEM : EIO);
  }
}

template <auto kForTree, auto kForSplits, typename... Arguments>
void route(fuse_req_t request, fuse_ino_t node, Arguments... arguments) {
  answer(request, node, [&](Handlers& handlers) {
    SplitsHandlers::owns(node) ? (handlers.splits.*kForSplits)(request, node, arguments...)
                               : (handlers.tree.*kForTree)(request, node, arguments...);
  });
}

void init(void* data, fuse_conn_info* connection) {
  Handlers& handlers = handlers_in(data);
  const ControlHandlers::Parts& parts = handlers.parts;
  // The defaults of libfuse differ between versions, so each required capability is requested.
  unsigned wanted = FUSE_CAP_ASYNC_READ | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_EXPORT_SUPPORT |
                    FUSE_CAP_FLOCK_LOCKS | FUSE_CAP_IOCTL_DIR | FUSE_CAP_POSIX_LOCKS |
                    FUSE_CAP_READDIRPLUS;
  if (handlers.permission_check == PermissionCheck::kModesAndAcls) wanted |= FUSE_CAP_POSIX_ACL;
  connection->want |= connection->capable & wanted;
  connection->want &= ~(FUSE_CAP_READDIRPLUS_AUTO | FUSE_CAP_SPLICE_READ);
  // Otherwise a read with O_DIRECT waits beyond any signal, and we hear of none.
  connection->want &= ~FUSE_CAP_ASYNC_DIO;
  // Without OPEN there is no RELEASE to end a lock by, so the kernel keeps them to itself.
  if (!parts.view.is_live()) connection->want &= ~(FUSE_CAP_POSIX_LOCKS | FUSE_CAP_FLOCK_LOCKS);
  // Read-ahead for files that are stuck must leave room for that of others.
  connection->max_background = Guardian::kMostRequests / 2;
  connection->max_write = kLargestWrite;  // Also bounds a READ, which must fit a pipe.
  connection->max_read = find_max_read(parts.options);  // libfuse requires that the two match.
  handlers.kernel.negotiate(*connection, parts.catalog.source.root_traits());
  handlers.may_skip_opens = !parts.view.is_live() &&
                            (connection->capable & FUSE_CAP_NO_OPEN_SUPPORT) != 0 &&
                            (connection->capable & FUSE_CAP_NO_OPENDIR_SUPPORT) != 0;
}

// ENOSYS tells the kernel to stop asking, which rules out passthrough too.
void open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  constexpr uint64_t kMeanSizeForPassthrough = 100 << 10;
  Handlers& handlers = handlers_in(fuse_req_userdata(request));
  std::call_once(handlers.first_open, [&] {
    const Totals totals = handlers.parts.catalog.index.read()->totals();
    handlers.skips_file_opens = handlers.may_skip_opens &&
                                !handlers.parts.cache.needs_open_requests() &&
                                (totals.bytes <= totals.files * kMeanSizeForPassthrough ||
                                 handlers.parts.cache.passthrough_obstacle() != nullptr);
  });
#if FUSE_VERSION >= FUSE_MAKE_VERSION(3, 11)
  info->noflush = 1;  // Otherwise the first close() asks us, and fails if the daemon has ended.
#endif
  if ((info->flags & O_ACCMODE) != O_RDONLY) {
    fuse_reply_err(request, EROFS);  // Someone has remounted it read-write.
  } else if (handlers.skips_file_opens) {
    fuse_reply_err(request, ENOSYS);
  } else {
    route<&TreeHandlers::open, &SplitsHandlers::open>(request, node, info);
  }
}

void opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  if (handlers_in(fuse_req_userdata(request)).may_skip_opens) {
    fuse_reply_err(request, ENOSYS);
  } else {
    route<&TreeHandlers::opendir, &SplitsHandlers::opendir>(request, node, info);
  }
}

void readlink(fuse_req_t request, fuse_ino_t node) {
  answer(request, node, [&](Handlers& handlers) { handlers.tree.readlink(request, node); });
}

void release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
  handlers_in(fuse_req_userdata(request)).locks.release(node, info);
  route<&TreeHandlers::release, &SplitsHandlers::release>(request, node, info);
}

template <auto kHandler, typename... Arguments>
void lock(fuse_req_t request, fuse_ino_t node, Arguments... arguments) {
  answer(request, node,
         [&](Handlers& handlers) { (handlers.locks.*kHandler)(request, node, arguments...); });
}

void forget(fuse_req_t request, fuse_ino_t node, uint64_t /*lookups*/) {
  handlers_in(fuse_req_userdata(request)).parts.cache.forget(node);
  fuse_reply_none(request);
}

void forget_many(fuse_req_t request, size_t count, fuse_forget_data* nodes) {
  KernelCache& cache = handlers_in(fuse_req_userdata(request)).parts.cache;
  for (const fuse_forget_data& node : std::span(nodes, count)) cache.forget(node.ino);
  fuse_reply_none(request);
}

void statfs(fuse_req_t request, fuse_ino_t node) {
  answer(request, node, [&](Handlers& handlers) {
    const struct statfs found = handlers.parts.catalog.source.space();
    struct statvfs space{};
    space.f_bsize = found.f_bsize;
    space.f_frsize = found.f_frsize;
    space.f_blocks = found.f_blocks;
    space.f_bfree = found.f_bfree;
    space.f_bavail = found.f_bavail;
    space.f_files = found.f_files;
    space.f_ffree = found.f_ffree;
    space.f_namemax = found.f_namelen;
    fuse_reply_statfs(request, &space);
  });
}

void ioctl(fuse_req_t request, fuse_ino_t node, unsigned command, void* /*argument*/,
           fuse_file_info* /*info*/, unsigned /*flags*/, const void* input, size_t input_size,
           size_t /*output_size*/) {
  answer(request, node, [&](Handlers& handlers) {
    handlers.control.ioctl(request, node, command, {static_cast<const char*>(input), input_size});
  });
}

}  // namespace

const fuse_lowlevel_ops& operations() {
  static const fuse_lowlevel_ops table = [] {
    fuse_lowlevel_ops all{};
    all.init = init;
    all.lookup = route<&TreeHandlers::lookup, &SplitsHandlers::lookup>;
    all.forget = forget;
    all.forget_multi = forget_many;
    all.getattr = route<&TreeHandlers::getattr, &SplitsHandlers::getattr>;
    all.getxattr = route<&TreeHandlers::getxattr, &SplitsHandlers::getxattr>;
    all.listxattr = route<&TreeHandlers::listxattr, &SplitsHandlers::listxattr>;
    all.access = route<&TreeHandlers::access, &SplitsHandlers::access>;
    all.readlink = readlink;
    all.opendir = opendir;
    all.readdirplus = route<&TreeHandlers::readdir, &SplitsHandlers::readdir>;
    all.releasedir = route<&TreeHandlers::releasedir, &SplitsHandlers::releasedir>;
    all.open = open;
    all.read = route<&TreeHandlers::read, &SplitsHandlers::read>;
    all.lseek = route<&TreeHandlers::lseek, &SplitsHandlers::lseek>;
    all.release = release;
    all.flock = lock<&LockHandlers::flock>;
    all.setlk = lock<&LockHandlers::setlk>;
    all.getlk = lock<&LockHandlers::getlk>;
    all.statfs = statfs;
    all.ioctl = ioctl;
    return all;
  }();
  return table;
}

}  // namespace sievefs
