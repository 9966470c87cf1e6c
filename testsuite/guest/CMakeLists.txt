foreach(series 6.1 6.12)
  add_test(NAME guest.${series}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.py --quiet --build ${PROJECT_BINARY_DIR} --kernel ${series})
  # The cost makes ctest start these, the longest tests, first.
  set_tests_properties(guest.${series} PROPERTIES COST 1000 TIMEOUT 1500)
endforeach()
