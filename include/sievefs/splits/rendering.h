#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "sievefs/plan/split.h"
#include "sievefs/records/text_cache.h"
#include "sievefs/splits/virtual_file.h"

namespace sievefs {

// What a split's files are made from.
struct RenderingInput {
  std::shared_ptr<const Split> split;
  const Source& source;
  TextCache& texts;
};

// One way to show a split as a file, at DIRECTORY/NAME followed by SUFFIX.
struct Rendering {
  std::string_view directory;  // Empty for the top of the splits directory.
  std::string_view suffix;

  // Throws Error: EINVAL if the split can never be shown so.
  VirtualFilePtr (*make)(const RenderingInput&) = nullptr;

  bool is_cacheable = true;  // If not, each open reads afresh, and so notices a changed member.
  bool is_exported = true;
  bool is_for_append_only = false;  // Other splits lack it.
  size_t memory_per_piece = 0;      // An estimate, for the cap on what is kept.

  bool applies_to(const RecordOptions& options) const {
    return !is_for_append_only || options.append_only;
  }
  std::string path_of(std::string_view name) const;
};

// Positions in renderings().
enum RenderingId : size_t { kManifest, kList0, kLines, kTar, kEnds, kAppend, kRenderingCount };

const std::array<Rendering, kRenderingCount>& renderings();

}  // namespace sievefs
