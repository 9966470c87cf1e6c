# The module's sources are embedded in the compiler.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     *.[ch] Kbuild ${PROJECT_SOURCE_DIR}/platform/*.h ${PROJECT_SOURCE_DIR}/runtime/library/*.[ch])
file(GLOB interface CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/embedded/*.h)

# What is shared with BPF needs no kernel headers, so a change that breaks it here is seen at once.
spile_embed(spile_module_sources FOLDER ${PROJECT_SOURCE_DIR} FILES ${sources} ${interface}
            CHECK ${CMAKE_C_COMPILER} -fsyntax-only -nostdinc -Wall -Werror -Wno-unused -I${PROJECT_SOURCE_DIR}
                  ${CMAKE_CURRENT_SOURCE_DIR}/library.c)
