add_test(NAME command_line COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_stap.py)
set_tests_properties(command_line PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})

foreach(topic background exporter remote)
  add_test(NAME command_line.${topic} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  set_tests_properties(command_line.${topic} PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
endforeach()
