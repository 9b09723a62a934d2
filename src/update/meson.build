update_needs = [index_dep]

update_dep = declare_dependency(
  link_with: static_library('update',
    'ages.cpp', 'backlog.cpp', 'deferred_rules.cpp', 'doubts.cpp', 'events.cpp',
    'hard_link_throttle.cpp', 'job_runner.cpp', 'mapped_files.cpp',
    'monitor.cpp', 'updater.cpp', 'watch_table.cpp',
    dependencies: update_needs),
  dependencies: update_needs,
)
