#pragma once

#include <fcntl.h>

#include <array>
#include <map>
#include <string>

#include "fakes.h"
#include "sievefs/cache/kernel_cache.h"

namespace sievefs {

// All of a live mount but FUSE and the threads that work unasked. Its calls are those that the
// kernel would make for a reader, and throw Error.
class Rig {
 public:
  static constexpr Caller kCaller = 7;

  Rig(const Selection& selection, Environment& environment)
      : catalog(selection, Catalog::Use::kLiveView, environment),
        watches(catalog.source, catalog.index),
        updater(catalog, &watches, scan()),
        view(catalog, updater, true),
        cache(kernel, view, catalog.index, catalog.source) {}

  // kNoNode if there is none.
  NodeId find(std::string_view path) {
    NodeId at = kRootNode;
    for (const auto& name : std::filesystem::path(path)) {
      const auto node = cache.lookup(kCaller, at, name.native());
      if (!node) return kNoNode;
      at = node->id;
    }
    return at;
  }

  std::vector<std::string> list(NodeId directory) {
    cache.release_directory(directory, cache.open_directory(kCaller, directory));
    std::vector<std::string> names;
    view.list(directory, 0, [&](const char* name, const ViewNode& /*node*/, uint64_t cookie) {
      if (cookie > 2) names.emplace_back(name);
      return true;
    });
    std::ranges::sort(names);
    return names;
  }

  // As in the kernel, the size that was told ends the file, and so does a short reply.
  std::string read(NodeId id) {
    const OpenFiles::Opened opened = cache.open(kCaller, id, false);
    const std::shared_ptr<void> release(nullptr, [&](void*) { cache.release(id, opened.handle); });
    const auto size =
        static_cast<size_t>(cache.describe(kCaller, id, opened.handle).attributes.st_size);
    if (opened.decision == OpenDecision::kPush && size > 0) return kernel.stored();
    std::string text;
    for (bool is_full = true; is_full && text.size() < size;) {
      Reply reply;
      while (!cache.read(kCaller, id, opened.handle, text.size(), Reply::kSize, false, reply)) {
      }
      text += reply.bytes;
      is_full = reply.bytes.size() == Reply::kSize;
    }
    return text.substr(0, size);
  }

  FakeKernel kernel;
  Catalog catalog;
  WatchTable watches;
  Updater updater;
  View view;
  KernelCache cache;

 private:
  struct Reply : ReadReply {
    static constexpr size_t kSize = 64 << 10;

    std::span<char> buffer() override { return bytes; }
    bool send(size_t count) override {
      bytes.resize(count);
      return true;
    }
    bool send_from(const SourceFile& file, uint64_t offset) override {
      std::array<int, 2> ends{};
      if (::pipe2(ends.data(), O_NONBLOCK) != 0) return false;
      const UniqueFd out(ends[0]);
      const UniqueFd in(ends[1]);
      return file.splice_to(in.get(), offset, kSize) &&
             ::read(out.get(), bytes.data(), kSize) == kSize;
    }

    std::string bytes = std::string(kSize, '\0');
  };

  Timestamp scan() {
    const Timestamp began = catalog.source.now();
    catalog.scan(&watches, {});
    return began;
  }
};

inline Rule glob_rule(Rule::Kind kind, const std::string& glob) {
  Rule rule;
  rule.kind = kind;
  rule.description = rule.text = glob;
  return rule;
}

}  // namespace sievefs
