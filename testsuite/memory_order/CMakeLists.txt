add_test(NAME memory_order COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_models.py)
set_tests_properties(memory_order PROPERTIES ENVIRONMENT SPILE_BUILD=${PROJECT_BINARY_DIR})
