config_needs = [
  index_dep, plan_dep, dependency('pugixml'), dependency('tomlplusplus', include_type: 'system'),
]

config_dep = declare_dependency(
  link_with: static_library('config',
    'command_line.cpp', 'command_table.cpp', 'config_file.cpp', 'hadoop_keys.cpp', 'layer.cpp',
    'mount_helper.cpp', 'mount_request.cpp', 'option_files.cpp', 'option_list.cpp', 'option_table.cpp', 'resolve.cpp',
    'rules.cpp', 'setting.cpp',
    dependencies: config_needs),
  dependencies: config_needs,
)
