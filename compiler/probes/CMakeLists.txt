# The system call numbers of both conventions, as {"name", number} rows.
foreach(bits 32 64)
  find_file(UNISTD_${bits} asm/unistd_${bits}.h REQUIRED)
  file(STRINGS ${UNISTD_${bits}} rows REGEX "^#define __NR_")
  list(TRANSFORM rows REPLACE "^#define __NR_([a-z0-9_]+) ([0-9]+)$" "{\"\\1\", \\2},\n")
  list(JOIN rows "" rows)
  file(CONFIGURE OUTPUT system_calls_${bits}.inc CONTENT "${rows}")
endforeach()

spile_library(probes spile_abi spile_debuginfo spile_source)
target_include_directories(spile_probes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
