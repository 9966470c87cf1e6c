# The tables, as string literals.
foreach(table calls x86_64/constants x86_64/numbers)
  file(READ ${table}.txt text)
  file(CONFIGURE OUTPUT ${table}.inc CONTENT "R\"table(@text@)table\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table}.txt)
endforeach()

spile_library(syscalls)
target_include_directories(spile_syscalls PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/x86_64)
