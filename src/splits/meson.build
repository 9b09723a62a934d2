splits_needs = [index_dep, records_dep]

splits_dep = declare_dependency(
  link_with: static_library('splits',
    'content_index.cpp', 'decoded_text.cpp', 'earlier_plan.cpp',
    'explain_text.cpp', 'export.cpp', 'exported_plan.cpp', 'file_matcher.cpp', 'increment.cpp',
    'member_file.cpp', 'plan_files.cpp', 'plan_store.cpp', 'planner.cpp', 'read_ahead.cpp', 'rendering.cpp',
    'rotated_name.cpp',
    'splits_directory.cpp', 'tail_trimmer.cpp', 'tar_file.cpp', 'tar_header.cpp', 'virtual_file.cpp',
    dependencies: splits_needs),
  dependencies: splits_needs,
)
