add_executable(staprun main.cpp)
target_compile_definitions(staprun PRIVATE SPILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(staprun PRIVATE spile_session)
if(NOT TARGET spile_kernel OR NOT TARGET spile_attach)
  # Until both libraries exist, only bundles without BPF code can run.
  target_link_options(staprun PRIVATE -Wl,--unresolved-symbols=ignore-all)
endif()
