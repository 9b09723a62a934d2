index_needs = [filter_dep, source_dep]

index_dep = declare_dependency(
  link_with: static_library('index',
    'catalog.cpp', 'directory_rules.cpp', 'examiner.cpp', 'examiner_links.cpp', 'explain.cpp',
    'index.cpp', 'link.cpp', 'look.cpp', 'look_order.cpp', 'look_rules.cpp', 'name_store.cpp',
    'own_rules.cpp', 'rule_reader.cpp', 'rule_snapshot.cpp',
    'scanner.cpp', 'spare_names.cpp', 'stat_packer.cpp', 'tree.cpp', 'tree_visibility.cpp',
    dependencies: index_needs),
  dependencies: index_needs,
)
