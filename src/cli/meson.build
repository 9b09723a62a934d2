# The explicit --git-dir keeps git from describing a repository that merely contains the sources.
version_source = vcs_tag(input: 'version.cpp.in', output: 'version.cpp', fallback: '',
  command: ['env', 'git', '--git-dir', meson.project_source_root() / '.git',
            '--work-tree', meson.project_source_root(),
            'describe', '--always', '--dirty', '--abbrev=12', '--exclude=*'])

sievefs = executable('sievefs', version_source,
  'cat_command.cpp', 'daemon.cpp', 'exec_command.cpp', 'explain_command.cpp', 'help_command.cpp',
  'log.cpp', 'ls_command.cpp', 'main.cpp', 'mount_command.cpp', 'output.cpp', 'plan_command.cpp',
  'report.cpp', 'reread.cpp', 'status_command.cpp',
  cpp_args: '-DSIEVEFS_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [config_dep, mount_dep],
  install: true,
)
