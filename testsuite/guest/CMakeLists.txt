set(run ${CMAKE_CURRENT_SOURCE_DIR}/run.py --quiet --build ${PROJECT_BINARY_DIR})

# On the newer kernel, CI has no time for the slow files that depend least on the kernel.
set(put_off test_scripts.py test_user_probes.py test_user_reach.py test_user_returns.py)
file(GLOB in_ci RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
list(REMOVE_ITEM in_ci ${put_off})
spile_slow_test(guest.6.1 MINUTES 15 COMMAND ${run} --kernel 6.1)
spile_slow_test(guest.7.3 MINUTES 15 COMMAND ${run} --kernel 7.3 ${in_ci})
spile_slow_test(guest_rest.7.3 ALL MINUTES 10 COMMAND ${run} --kernel 7.3 ${put_off})

foreach(series ${usual_kernels})
  spile_slow_test(modules.${series} MINUTES 8 COMMAND ${run} --kernel ${series} --runtime kernel test_scripts.py)
  spile_slow_test(guest_modules.${series} ALL MINUTES 40 COMMAND ${run} --kernel ${series} --runtime kernel)
  spile_slow_test(long.${series} ALL MINUTES 90 COMMAND ${run} --kernel ${series} --long)
endforeach()

foreach(series ${further_kernels})
  spile_slow_test(guest.${series} ALL MINUTES 15 COMMAND ${run} --kernel ${series})
endforeach()
spile_slow_test(long.6.12 ALL MINUTES 90 COMMAND ${run} --kernel 6.12 --long --append preempt=full)
spile_slow_test(soak.7.3-rt ALL MINUTES 15 COMMAND ${run} --kernel 7.3-rt --long long_soak.py)

# Two virtual CPUs on one real one are each paused while they hold a lock, and neither may starve the other.
foreach(runtime bpf kernel)
  spile_slow_test(one_core.${runtime} ALL MINUTES 3 COMMAND taskset --cpu-list 0 ${run} --kernel 7.3 --runtime ${runtime}
                  three_contexts_share_a_lock a_tick_that_interrupts_the_holder)
endforeach()

# These kernels come without debug information or headers, which leaves the tests that need only BTF.
foreach(series 6.18 7.3-rt)
  spile_slow_test(guest.${series} ALL MINUTES 10 COMMAND ${run} --kernel ${series}
                  test_releases.py test_verifier.py test_every_hit.py test_system_calls.py)
endforeach()

# On arm64: the scripts, values, system calls and stacks, the five jobs, and stap itself, from its packages.
set(in_ci test_acceptdelay.py test_target_values.py)
set(put_off test_scripts.py test_system_calls.py test_stacks.py test_process_files.py test_pstimeouts.py test_packets.py
            test_shortcuts.py scripts_trace_a_boot)
spile_slow_test(guest.6.1-arm64 MINUTES 5 COMMAND ${run} --kernel 6.1-arm64 ${in_ci})
spile_slow_test(guest_rest.6.1-arm64 ALL MINUTES 40 COMMAND ${run} --kernel 6.1-arm64 ${put_off})
spile_slow_test(guest.6.12-arm64 ALL MINUTES 40 COMMAND ${run} --kernel 6.12-arm64 ${in_ci} ${put_off})
spile_slow_test(packages.6.1-arm64 ALL MINUTES 30 COMMAND ${run} --kernel 6.1-arm64 --long from_the_archive from_the_rpm)
