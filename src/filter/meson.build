filter_needs = [base_dep, dependency('re2'), dependency('libxxhash')]

filter_dep = declare_dependency(
  link_with: static_library('filter',
    'exclude_syntax.cpp', 'glob.cpp', 'ignore_list.cpp', 'path_filter.cpp', 'path_key.cpp',
    'path_list.cpp', 'path_test.cpp', 'pattern.cpp', 'pattern_usage.cpp', 'regex_check.cpp',
    'wildcard.cpp', 'wildcard_trie.cpp',
    dependencies: filter_needs),
  dependencies: filter_needs,
)
