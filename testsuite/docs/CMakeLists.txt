add_test(NAME docs.tapset COMMAND ${PROJECT_SOURCE_DIR}/tools/tapset-docs.py --check)
