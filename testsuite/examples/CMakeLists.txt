foreach(name library critical_path)
  add_test(NAME examples.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(examples.${name} PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
endforeach()

foreach(series ${usual_kernels} 6.12)
  spile_slow_test(systemtap_examples.${series} ALL MINUTES 60
                  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.py --kernel ${series})
endforeach()

spile_slow_test(systemtap_output ALL MINUTES 60 COMMAND ${PROJECT_SOURCE_DIR}/testsuite/reference/compare_examples.py)
spile_slow_test(flame_in_browser ALL MINUTES 2 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/flame_in_browser.py)
