source_needs = [base_dep]

source_dep = declare_dependency(
  link_with: static_library('source',
    'environment.cpp', 'fetcher.cpp', 'filesystem.cpp', 'kernel_version.cpp', 'link_walk.cpp', 'listing.cpp',
    'listing_check.cpp', 'mount_table.cpp', 'source.cpp', 'source_file.cpp', 'source_paths.cpp',
    dependencies: source_needs),
  dependencies: source_needs,
)
