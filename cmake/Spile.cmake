# Clang reuses a precompiled header only at the optimisation level that it was made with.
foreach(kind product tests)
  add_library(spile_precompiled_${kind} OBJECT cmake/precompiled.cpp)
  target_link_libraries(spile_precompiled_${kind} PRIVATE fmt::fmt)
  target_precompile_headers(spile_precompiled_${kind} PRIVATE cmake/precompiled.hpp)
endforeach()
target_compile_options(spile_precompiled_tests PRIVATE -O0)

# Adds every folder directly under `parent` that has a CMakeLists.txt.
function(spile_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Makes the library spile_NAME from the C++ files in and below the current folder.
# The remaining arguments are the libraries that it uses.
function(spile_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(spile_${name} STATIC ${sources})
  target_include_directories(spile_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(spile_${name} PUBLIC fmt::fmt ${ARGN})
  target_precompile_headers(spile_${name} REUSE_FROM spile_precompiled_product)
endfunction()

# Makes the Catch2 program unit_NAME from the C++ files in the current folder.
function(spile_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(unit_${name} ${sources})
  target_link_libraries(unit_${name} PRIVATE spile_unit_main ${ARGN})
  target_compile_options(unit_${name} PRIVATE -O0)
  target_precompile_headers(unit_${name} REUSE_FROM spile_precompiled_tests)
  set_target_properties(unit_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME unit.${name} COMMAND unit_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
