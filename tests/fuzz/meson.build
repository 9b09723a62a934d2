fuzz_targets_dep = declare_dependency(
  link_with: static_library('fuzz_targets', 'record_targets.cpp', 'targets.cpp',
    dependencies: [config_dep, records_dep]),
  include_directories: '.',
  dependencies: [config_dep, records_dep],
)

# Any compiler can check it; only clang can link it.
entry = static_library('fuzz_entry', 'entry.cpp')
if get_option('fuzzer')
  executable('fuzzer', link_whole: entry, dependencies: fuzz_targets_dep,
    link_args: '-fsanitize=fuzzer')
endif
