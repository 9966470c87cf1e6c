# The kernels of every run of the tests, and those that `tools/test --all` adds.
set(usual_kernels 6.1 7.3)
set(further_kernels 6.12 newest)

# Adds a test that takes minutes. With ALL, only `tools/test --all` runs it. ctest starts the costliest first.
function(spile_slow_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test ALL MINUTES COMMAND)
  if(test_ALL)
    set(only CONFIGURATIONS all)
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND} ${only})
  # The limit only bounds a hang, since emulation on a busy machine is very slow.
  math(EXPR limit "${test_MINUTES} * 60 * 4")
  set_tests_properties(${name} PROPERTIES COST ${limit} TIMEOUT ${limit} ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
endfunction()
