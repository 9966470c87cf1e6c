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
endfunction()

# Makes the Catch2 program unit_NAME from the C++ files in the current folder.
function(spile_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(unit_${name} ${sources})
  target_link_libraries(unit_${name} PRIVATE spile_unit_main ${ARGN})
  target_compile_options(unit_${name} PRIVATE -O0)
  set_target_properties(unit_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME unit.${name} COMMAND unit_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
