# The module's sources are embedded in the compiler as `spile_module_sources`: each file's path and then its
# text, both ending with a NUL. An empty path ends the list.
find_program(MODULE_ASSEMBLER clang-19 REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     *.[ch] Kbuild ../../platform/*.h ../library/*.[ch])
set(embedding ".section .rodata\n.globl spile_module_sources\nspile_module_sources:\n")
foreach(source ${sources})
  cmake_path(NORMAL_PATH source)
  list(APPEND embedded_files ${PROJECT_SOURCE_DIR}/${source})
  string(APPEND embedding ".asciz \"${source}\"\n.incbin \"${PROJECT_SOURCE_DIR}/${source}\"\n.byte 0\n")
endforeach()
string(APPEND embedding ".byte 0\n.section .note.GNU-stack\n")
file(CONFIGURE OUTPUT sources.s CONTENT "${embedding}")

# What is shared with BPF needs no kernel headers, so a change that breaks it here is seen at once.
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/sources.o)
add_custom_command(
  OUTPUT ${embedded} DEPENDS ${embedded_files} ${CMAKE_CURRENT_BINARY_DIR}/sources.s
  COMMAND ${MODULE_ASSEMBLER} -fsyntax-only -nostdinc -Wall -Werror -Wno-unused -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/library.c
  COMMAND ${MODULE_ASSEMBLER} -c sources.s -o ${embedded})
add_library(spile_module_sources STATIC ${embedded})
set_target_properties(spile_module_sources PROPERTIES LINKER_LANGUAGE C)
