# Without the sanitizers these are not built, but the linter still learns their flags.
function(spile_fuzzer name)
  if(SPILE_SANITIZE)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

spile_fuzzer(script spile_syntax)
spile_fuzzer(bundle spile_bundle)
spile_fuzzer(marker spile_probes)
