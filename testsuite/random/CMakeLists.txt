foreach(series 6.1 6.12)
  add_test(NAME random.${series}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.py --build ${PROJECT_BINARY_DIR} --kernel ${series} --huge)
  set_tests_properties(random.${series} PROPERTIES COST 500 TIMEOUT 900)
endforeach()
