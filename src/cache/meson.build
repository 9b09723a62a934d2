cache_needs = [view_dep]

cache_dep = declare_dependency(
  link_with: static_library('cache',
    'bare_nodes.cpp', 'entry_revalidator.cpp',
    'hold.cpp', 'invalidator.cpp', 'kernel_cache.cpp', 'kernel_cache_files.cpp',
    'listing_cache.cpp', 'open_directories.cpp', 'open_files.cpp', 'prefetcher.cpp', 'push.cpp',
    'readers.cpp', 'remote_prefetcher.cpp', 'retries.cpp', 'root_acl.cpp', 'shared_pages.cpp',
    'shared_pages_reads.cpp',
    dependencies: cache_needs),
  dependencies: cache_needs,
)
