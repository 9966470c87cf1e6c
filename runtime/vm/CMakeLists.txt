add_executable(spile_guest_init init/boot.c init/supervise.c)
target_include_directories(spile_guest_init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spile_guest_init PRIVATE _GNU_SOURCE)
target_link_options(spile_guest_init PRIVATE -static -s)
set_target_properties(spile_guest_init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A command of its own keeps this from compiler caches, which cannot see the embedded file change.
add_custom_command(OUTPUT init_image.o
  COMMAND ${CMAKE_C_COMPILER} -c ${CMAKE_CURRENT_SOURCE_DIR}/init_image.S -o init_image.o
  DEPENDS spile_guest_init init_image.S)

spile_library(vm)
target_sources(spile_vm PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/init_image.o)
