# The system call numbers of both conventions, as {"name", number} rows.
foreach(bits 32 64)
  find_file(UNISTD_${bits} asm/unistd_${bits}.h REQUIRED)
  file(STRINGS ${UNISTD_${bits}} rows REGEX "^#define __NR_")
  list(TRANSFORM rows REPLACE "^#define __NR_([a-z0-9_]+) ([0-9]+)$" "{\"\\1\", \\2},\n")
  list(JOIN rows "" rows)
  file(CONFIGURE OUTPUT numbers_${bits}.inc CONTENT "${rows}")
endforeach()

# The two tables, as string literals.
foreach(table calls constants)
  file(READ ${table}.txt text)
  file(CONFIGURE OUTPUT ${table}.inc CONTENT "R\"table(@text@)table\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table}.txt)
endforeach()

spile_library(syscalls)
target_include_directories(spile_syscalls PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
