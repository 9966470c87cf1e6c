add_executable(spile_guest_init init/boot.c init/supervise.c)
target_include_directories(spile_guest_init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spile_guest_init PRIVATE _GNU_SOURCE)
target_link_options(spile_guest_init PRIVATE -static -s)
set_target_properties(spile_guest_init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The guest's first process is embedded, so that a guest needs no file beside the command that starts it.
spile_embed(spile_guest_files FOLDER ${CMAKE_CURRENT_BINARY_DIR} FILES spile_guest_init DEPENDS spile_guest_init)
spile_library(vm spile_system spile_guest_files)
