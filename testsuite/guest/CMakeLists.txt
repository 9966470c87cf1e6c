set(run ${CMAKE_CURRENT_SOURCE_DIR}/run.py --quiet --build ${PROJECT_BINARY_DIR})

foreach(series ${usual_kernels})
  spile_slow_test(guest.${series} MINUTES 15 COMMAND ${run} --kernel ${series})
  spile_slow_test(modules.${series} MINUTES 8 COMMAND ${run} --kernel ${series} --runtime kernel test_scripts.py)
  spile_slow_test(guest_modules.${series} ALL MINUTES 40 COMMAND ${run} --kernel ${series} --runtime kernel)
  spile_slow_test(long.${series} ALL MINUTES 90 COMMAND ${run} --kernel ${series} --long)
endforeach()

foreach(series ${further_kernels})
  spile_slow_test(guest.${series} ALL MINUTES 15 COMMAND ${run} --kernel ${series})
endforeach()
spile_slow_test(long.6.12 ALL MINUTES 90 COMMAND ${run} --kernel 6.12 --long)

# These kernels come without debug information or headers, which leaves the tests that need only BTF.
foreach(series 6.18 7.3-rt)
  spile_slow_test(guest.${series} ALL MINUTES 10 COMMAND ${run} --kernel ${series}
                  test_releases.py test_verifier.py test_every_hit.py test_system_calls.py)
endforeach()
