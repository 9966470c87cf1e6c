add_executable(spile_guest_init init/boot.c init/supervise.c)
target_include_directories(spile_guest_init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spile_guest_init PRIVATE _GNU_SOURCE)
target_link_options(spile_guest_init PRIVATE -static -s)
set_target_properties(spile_guest_init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

spile_library(vm)
set(guest_init ${CMAKE_CURRENT_BINARY_DIR}/spile_guest_init)
add_dependencies(spile_vm spile_guest_init)
set_source_files_properties(init_image.S PROPERTIES
  LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp" COMPILE_DEFINITIONS GUEST_INIT="${guest_init}"
  OBJECT_DEPENDS ${guest_init})
target_sources(spile_vm PRIVATE init_image.S)
