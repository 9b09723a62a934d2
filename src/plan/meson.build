plan_needs = [codecs_dep, filter_dep, dependency('nlohmann_json')]

plan_dep = declare_dependency(
  link_with: static_library('plan',
    'arrangement.cpp', 'capped_packer.cpp', 'even_packer.cpp', 'hadoop_combine_packer.cpp',
    'hadoop_file_packer.cpp', 'history.cpp', 'java_set.cpp', 'locations.cpp', 'manifest.cpp',
    'piece_list.cpp', 'plan.cpp', 'plan_json.cpp', 'split.cpp', 'stable_packer.cpp',
    dependencies: plan_needs),
  dependencies: plan_needs,
)
