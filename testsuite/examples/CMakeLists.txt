foreach(name library critical_path)
  add_test(NAME examples.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(examples.${name} PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
endforeach()
