project('sievefs', 'cpp',
  version: '0.3.0',
  meson_version: '>= 0.61',
  default_options: ['buildtype=release', 'warning_level=2'],
)

compiler = meson.get_compiler('cpp')
if compiler.get_id() == 'gcc' and compiler.version().version_compare('< 16')
  error('sievefs needs GCC 16 or later, and this is @0@; set CXX to a newer one'.format(
    compiler.version()))
endif

# The cpp_std option of Debian 12's meson stops at C++20.
add_project_arguments('--std=c++23', '-Wshadow', language: 'cpp')
# Debian 12's Abseil includes <ciso646>, which has a #warning, and leaves out <stdint.h>.
add_project_arguments('-Wno-cpp', '-include', 'stdint.h', language: 'cpp')

headers = include_directories('include')

subdir('src')
subdir('tests')

install_man('man/sievefs.1', 'man/sievefs-plan.5')
install_data('completion/sievefs.bash', rename: 'sievefs',
  install_dir: get_option('datadir') / 'bash-completion/completions')
