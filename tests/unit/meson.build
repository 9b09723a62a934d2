test('unit', executable('unit-tests',
  'fault_sweep_test.cpp', 'listing_cache_test.cpp', 'open_decision_test.cpp',
  'option_table_test.cpp', 'packers_test.cpp', 'parsers_test.cpp', 'path_filter_test.cpp',
  'shards_test.cpp', 'shared_pages_test.cpp', 'splits_directory_test.cpp', 'tree_test.cpp', 'units_test.cpp',
  'updater_test.cpp',
  cpp_args: ['-O1', '-DSIEVEFS_REPOSITORY="@0@"'.format(meson.project_source_root())],
  dependencies: [gtest_dep, gmock_dep, cache_dep, splits_dep, fuzz_targets_dep],
), timeout: 600)
