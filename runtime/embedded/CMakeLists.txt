# The headers with which clang compiles C for the lifter are embedded in the compiler.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     *.h ${PROJECT_SOURCE_DIR}/runtime/library/arch.h ${PROJECT_SOURCE_DIR}/runtime/library/*/registers.h)
spile_embed(spile_lifting_headers FOLDER ${PROJECT_SOURCE_DIR} FILES ${headers})
