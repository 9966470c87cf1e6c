add_test(NAME scripts.interpreter COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_interpreter.py)
add_test(NAME scripts.floating_point COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_floating_point.py)
set_tests_properties(scripts.interpreter scripts.floating_point PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
