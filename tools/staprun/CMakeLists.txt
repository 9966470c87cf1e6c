add_executable(staprun main.cpp command_line.cpp)
target_compile_definitions(staprun PRIVATE SPILE_VERSION="${PROJECT_VERSION}" SPILE_LANGUAGE_VERSION="5.6")
target_link_libraries(staprun PRIVATE spile_session spile_recorder spile_far_side)
install(TARGETS staprun COMPONENT runtime)
# stap --check tries a uprobe on this function, which must keep its name in a stripped program.
target_link_options(staprun PRIVATE LINKER:--export-dynamic-symbol=main)
