add_test(NAME scripts.interpreter COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_interpreter.py)
set_tests_properties(scripts.interpreter PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
