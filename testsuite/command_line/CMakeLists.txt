add_test(NAME command_line COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_stap.py)
set_tests_properties(command_line PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
