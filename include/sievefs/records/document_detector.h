#pragma once

#include <string_view>

namespace sievefs {

class MemberText;

// Returns whether a plain text is an XML, WARC or JSON document, whose lines are not records. JSON
// Lines is not a document. `suffix` is the file's, and `text` must have been opened.
bool is_document(MemberText& text, std::string_view suffix);

}  // namespace sievefs
