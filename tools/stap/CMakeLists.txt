file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(stap ${sources})
target_link_libraries(stap PRIVATE spile_driver spile_vm spile_far_side spile_session)
target_compile_definitions(stap PRIVATE SPILE_VERSION="${PROJECT_VERSION}")
target_precompile_headers(stap REUSE_FROM spile_precompiled_product)
add_dependencies(stap staprun stap-vm)
install(TARGETS stap)

# stap looks for these in ../share/spile, in the build tree as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/spile)
foreach(folder tapset examples)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/spile/${folder} SYMBOLIC)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder} DESTINATION share/spile PATTERN CMakeLists.txt EXCLUDE)
endforeach()
