view_needs = [update_dep, dependency('libxxhash')]

view_dep = declare_dependency(
  link_with: static_library('view', 'file_locks.cpp', 'inode_mapper.cpp', 'view.cpp',
    dependencies: view_needs),
  dependencies: view_needs,
)
