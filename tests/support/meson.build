# Programs for the system tests. They are not under test, so they are always fast and unsanitized.
support_options = ['b_sanitize=none', 'optimization=2']

executable('mirror', 'mirror.cpp',
  dependencies: [dependency('fuse3', include_type: 'system'), dependency('threads')],
  override_options: support_options,
)
executable('race', 'race.cpp',
  dependencies: dependency('threads'),
  override_options: support_options,
)
