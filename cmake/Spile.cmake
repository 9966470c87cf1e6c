# Clang reuses a precompiled header only at the optimisation level that it was made with.
foreach(kind product tests)
  add_library(spile_precompiled_${kind} OBJECT cmake/precompiled.cpp)
  target_link_libraries(spile_precompiled_${kind} PRIVATE spile_fmt)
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
# The remaining arguments are the libraries that it uses. Under runtime/, it leaves out the folders of other processors.
function(spile_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cpp)
  foreach(arch ${spile_architectures})
    if(NOT arch STREQUAL spile_own_architecture)
      list(FILTER sources EXCLUDE REGEX ^runtime/.*/${arch}/)
    endif()
  endforeach()
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(spile_${name} STATIC ${sources})
  target_include_directories(spile_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(spile_${name} PUBLIC spile_fmt ${ARGN})
  if(NOT name STREQUAL base)
    target_link_libraries(spile_${name} PUBLIC spile_base)
  endif()
  target_precompile_headers(spile_${name} REUSE_FROM spile_precompiled_product)
endfunction()

# Makes the library NAME, which holds FILES as the array NAME of platform/base/embedded.hpp. Each file is given
# and named by its path from FOLDER. The command after CHECK, if any, runs whenever one of them has changed.
function(spile_embed name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" FOLDER "FILES;DEPENDS;CHECK")
  set(text ".section .data.rel.ro\n.balign 8\n.globl ${name}\n${name}:\n")
  foreach(file ${given_FILES})
    list(APPEND paths ${given_FOLDER}/${file})
    string(APPEND text ".quad 1f, 2f, 3f - 2f\n.pushsection .rodata\n1: .asciz \"${file}\"\n"
                       ".balign 8\n2: .incbin \"${given_FOLDER}/${file}\"\n3: .popsection\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.s CONTENT "${text}.quad 0, 0, 0\n.section .note.GNU-stack\n")
  if(CMAKE_C_COMPILER_TARGET)
    set(target --target=${CMAKE_C_COMPILER_TARGET})
  endif()
  # A command of its own keeps this from compiler caches, which cannot see an embedded file change.
  add_custom_command(OUTPUT ${name}.o DEPENDS ${paths} ${given_DEPENDS} ${CMAKE_CURRENT_BINARY_DIR}/${name}.s
                     COMMAND ${given_CHECK} COMMAND ${CMAKE_C_COMPILER} ${target} -c ${name}.s -o ${name}.o)
  add_library(${name} STATIC ${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
endfunction()

# In the library spile_NAME, a `default` does not excuse a switch from naming every enumerator. That is for the code
# which must be told of each new IR operation.
function(spile_require_whole_switches name)
  target_compile_options(spile_${name} PRIVATE -Werror=switch-enum)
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
