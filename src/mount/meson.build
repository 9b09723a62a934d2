fuse_dep = dependency('fuse3', version: '>= 3.10', include_type: 'system')
mount_needs = [cache_dep, splits_dep, fuse_dep]

mount_dep = declare_dependency(
  link_with: static_library('mount',
    'acl.cpp', 'acl_translator.cpp', 'pipe_pool.cpp', 'temporary_mountpoint.cpp',
    'control.cpp', 'control_handlers.cpp', 'fuse.cpp', 'fuse_kernel.cpp', 'guardian.cpp',
    'guests.cpp', 'interrupts.cpp', 'lock_handlers.cpp', 'mount.cpp', 'mountpoint.cpp',
    'operations.cpp', 'permission_check.cpp', 'read_reply.cpp', 'recent_errors.cpp', 'reloader.cpp', 'request_loop.cpp',
    'session.cpp', 'splits_handlers.cpp', 'tree_names.cpp', 'tree_opens.cpp',
    dependencies: mount_needs),
  dependencies: mount_needs,
)
