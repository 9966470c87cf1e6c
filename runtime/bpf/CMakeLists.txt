# The library is compiled to BPF machine code here, and embedded in the compiler as `spile_bpf_objects`:
# each object's size as a word and then its bytes, ending with a size of 0.
find_program(BPF_CLANG clang-19 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c ../library/*.c)
set(embedding ".section .rodata\n.globl spile_bpf_objects\n.balign 8\nspile_bpf_objects:\n")
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(
    OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
    COMMAND ${BPF_CLANG} @${CMAKE_CURRENT_SOURCE_DIR}/compile_flags.txt -I${PROJECT_SOURCE_DIR}
            -MD -MF ${object}.d -c ${source} -o ${object}
    DEPENDS compile_flags.txt)
  list(APPEND objects ${object})
  string(APPEND embedding ".quad 2f - 1f\n1: .incbin \"${object}\"\n.balign 8\n2:\n")
endforeach()
string(APPEND embedding ".quad 0\n.section .note.GNU-stack\n")
file(CONFIGURE OUTPUT objects.s CONTENT "${embedding}")

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/objects.o)
add_custom_command(
  OUTPUT ${embedded} DEPENDS ${objects} ${CMAKE_CURRENT_BINARY_DIR}/objects.s
  COMMAND ${BPF_CLANG} -c objects.s -o ${embedded})
add_library(spile_bpf_library STATIC ${embedded})
set_target_properties(spile_bpf_library PROPERTIES LINKER_LANGUAGE C)
