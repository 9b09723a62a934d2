#pragma once

#include <absl/functional/function_ref.h>

#include <string_view>

namespace sievefs {

using TextSink = absl::FunctionRef<void(std::string_view)>;

// Calls produce(i, emit) for each i below `count`, on all CPUs, and hands `sink` what they emit in
// order of i, one call at a time. Tasks that run ahead wait once they hold 64 MiB between them. A
// task's failure is rethrown after all that comes before it has been handed over.
void produce_in_order(size_t count, absl::FunctionRef<void(size_t, TextSink)> produce,
                      TextSink sink);

}  // namespace sievefs
