#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sievefs/records/opening.h"

namespace sievefs {

// The header that several members must agree on.
class SharedHeader {
 public:
  // Throws Error, naming both members, if the header differs from the first. Headers of tables are
  // compared by their fields, and others by their lines.
  void add(const Opening& opening, std::string_view path);
  void add(const SharedHeader& other);

  // Empty, or with a line end: that of the first member to have one.
  std::string_view text() const { return header_ ? std::string_view(header_->text) : ""; }

  // Of the first member that has it.
  const std::string& path() const { return path_; }

 private:
  struct Header {
    std::string text;
    size_t comment_size = 0;
    bool has_row = false;  // If not, it has only comments, and matches any header.
    bool has_own_end = false;
    RecordFormat format = RecordFormat::kLines;
    Syntax syntax;

    bool operator==(const Header&) const = default;
  };

  void add(const std::shared_ptr<const Header>& header, std::string_view path);
  void check_same(const Header& header, std::string_view path) const;

  std::shared_ptr<const Header> header_;
  std::string path_;
};

}  // namespace sievefs
