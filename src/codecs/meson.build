codecs_needs = [
  base_dep, dependency('libisal'), dependency('liblz4'), dependency('liblzma'),
  dependency('libzstd'), dependency('snappy'), meson.get_compiler('cpp').find_library('bz2'),
]

codecs_dep = declare_dependency(
  link_with: static_library('codecs',
    'bzip2.cpp', 'decoding.cpp', 'gzip.cpp', 'hadoop_blocks.cpp', 'input.cpp', 'lz4.cpp',
    'registry.cpp', 'suffix.cpp', 'utf16.cpp', 'xz.cpp', 'zstd.cpp',
    dependencies: codecs_needs),
  dependencies: codecs_needs,
)
