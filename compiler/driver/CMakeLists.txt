spile_library(driver spile_syntax spile_lowering spile_semantics spile_probes spile_debuginfo spile_ir spile_vm)
set_source_files_properties(help.cpp PROPERTIES COMPILE_DEFINITIONS SPILE_VERSION="${PROJECT_VERSION}")
if(EXISTS ${PROJECT_SOURCE_DIR}/compiler/bpf/CMakeLists.txt)
  target_link_libraries(spile_driver PUBLIC spile_bpf)
else()
  # Until the back end exists, only scripts that need no BPF code can be built.
  target_link_options(spile_driver INTERFACE -Wl,--unresolved-symbols=ignore-all)
endif()
