#pragma once

#include <string>
#include <vector>

#include "sievefs/config/hadoop_keys.h"
#include "sievefs/config/setting.h"

namespace sievefs {

using SettingList = std::vector<Setting>;

// The settings of one config file or of the command line, sorted by what they apply to.
struct Layer {
  struct Pool {
    Setting name;
    SettingList packing;
    std::vector<SettingList> filters{1};
  };

  // Takes settings in the order of a command line. Throws UsageError.
  void add(const Setting& setting);

  // Lets `upper` override this layer.
  void put_under(Layer upper);

  Pool* find_pool(const std::string& name);

  SettingList whole;
  SettingList common;  // Tests for every file.
  SettingList packing;
  std::vector<Pool> pools;
  std::vector<HadoopKey> conf_keys;
  std::vector<HadoopKey> defined_keys;
  SettingList fuse_options;
  SettingList config_files;
};

// Appends `upper`, having dropped what it overrides or conflicts with.
void override_packing(SettingList& packing, const SettingList& upper);

}  // namespace sievefs
