# LLVM is linked statically with the BPF target alone: the shared library would double the start-up time.
find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles bpfcodegen
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
pkg_check_modules(BPF_OBJECT_LIBRARIES REQUIRED IMPORTED_TARGET zlib libzstd)

spile_library(bpf spile_system spile_layout)
target_include_directories(spile_bpf SYSTEM PRIVATE ${llvm_headers})
target_link_libraries(spile_bpf PRIVATE spile_bpf_objects ${llvm_libraries} PkgConfig::BPF_OBJECT_LIBRARIES)
target_link_options(spile_bpf INTERFACE LINKER:--gc-sections)
spile_require_whole_switches(bpf)
