# The target `static` links the same objects again, into programs that need no library. The files here come first, and so
# take the place of those that open libraries at run time.
add_library(spile_static_parts OBJECT EXCLUDE_FROM_ALL debuginfod.cpp libdw.cpp users.cpp)
target_link_libraries(spile_static_parts PUBLIC spile_base dw elf bz2 lzma zstd z)
add_custom_target(static)
foreach(program stap staprun stap-vm stap-critical-path)
  add_executable(static_${program} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}>)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  target_link_libraries(static_${program} PRIVATE spile_static_parts ${libraries})
  target_link_options(static_${program} PRIVATE -static LINKER:--gc-sections,--wrap=getpwuid,--strip-debug)
  set_target_properties(static_${program} PROPERTIES OUTPUT_NAME ${program} LINKER_LANGUAGE CXX
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
  add_dependencies(static static_${program})
endforeach()
