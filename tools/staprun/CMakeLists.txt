add_executable(staprun main.cpp command_line.cpp)
target_compile_definitions(staprun PRIVATE SPILE_VERSION="${PROJECT_VERSION}" SPILE_LANGUAGE_VERSION="5.6")
target_link_libraries(staprun PRIVATE spile_session spile_recorder spile_far_side)
install(TARGETS staprun COMPONENT runtime)
