add_test(NAME diagnostics COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test_diagnostics.py)
set_tests_properties(diagnostics PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
