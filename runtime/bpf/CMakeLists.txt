# The library is compiled to BPF machine code here, once for each processor, and embedded in the compiler.
file(GLOB sources CONFIGURE_DEPENDS *.c ../library/*.c)
foreach(arch ${spile_architectures})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${arch})
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${arch}/${name}.bpf.o)
    add_custom_command(
      OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
      COMMAND ${BPF_CLANG} @${CMAKE_CURRENT_SOURCE_DIR}/compile_flags.txt -I${PROJECT_SOURCE_DIR}
              -DSPILE_PORT="runtime/bpf/port.h" -DSPILE_FOR_${arch}
              -idirafter${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS compile_flags.txt VERBATIM)
    list(APPEND objects ${arch}/${name}.bpf.o)
  endforeach()
endforeach()
spile_embed(spile_bpf_objects FOLDER ${CMAKE_CURRENT_BINARY_DIR} FILES ${objects})
