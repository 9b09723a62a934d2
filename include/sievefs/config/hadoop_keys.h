#pragma once

#include <string>
#include <vector>

#include "sievefs/config/setting.h"

namespace sievefs {

// One setting of one of Hadoop's keys.
struct HadoopKey {
  enum class Origin {
    kJobDefault,  // The default input format, which a file that Hadoop wrote implies.
    kProperty,
    kFinalProperty,  // No later property replaces it.
    kDefinition,     // As in Hadoop, -D replaces even a final property.
  };

  Setting setting;
  Origin origin = Origin::kProperty;
};

// All throw Error.

// The argument of -D.
HadoopKey parse_definition(const Setting& definition);

// The properties of a Hadoop XML file that concern us.
std::vector<HadoopKey> read_conf_file(const std::string& path);

// Adds to what the other options have set. The last setting of a key wins, unless one was final.
void apply_hadoop_keys(const std::vector<HadoopKey>& keys, Settings& settings);

}  // namespace sievefs
