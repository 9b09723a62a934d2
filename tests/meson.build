# The other folders here are run by pytest; see scripts/test.
gtest_dep = dependency('gtest_main', required: get_option('tests'), disabler: true)
gmock_dep = dependency('gmock', required: get_option('tests'), disabler: true)

if gtest_dep.found()
  subdir('fuzz')
  subdir('unit')
  if not get_option('fuzzer')
    subdir('support')
  endif
endif
