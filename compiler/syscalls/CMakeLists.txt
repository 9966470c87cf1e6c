# The tables, as string literals.
file(GLOB_RECURSE tables CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} calls.txt constants.txt numbers.txt)
foreach(table ${tables})
  file(READ ${table} text)
  string(REPLACE .txt .inc included ${table})
  file(CONFIGURE OUTPUT ${included} CONTENT "R\"table(@text@)table\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
endforeach()

spile_library(syscalls spile_arch)
target_include_directories(spile_syscalls PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
