base_needs = [dependency('threads'), dependency('spdlog'), dependency('libutf8proc')]
foreach part : ['btree', 'cleanup', 'flat_hash_map', 'flat_hash_set', 'function_ref', 'hash',
                'inlined_vector', 'int128', 'node_hash_map', 'strings', 'time']
  base_needs += dependency('absl_' + part)
endforeach

base_dep = declare_dependency(
  link_with: static_library('base',
    'crew.cpp', 'error.cpp', 'escape.cpp', 'files.cpp', 'in_order.cpp', 'parallel.cpp',
    'threads.cpp', 'units.cpp', 'utf8.cpp',
    include_directories: headers, dependencies: base_needs),
  include_directories: headers,
  dependencies: base_needs,
)
