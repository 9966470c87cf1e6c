# The lifter only reads what clang wrote, so it takes no more of LLVM than the BPF back end links anyway.
find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE)

spile_library(lifting spile_module spile_passes spile_debuginfo spile_syntax spile_bpf spile_lifting_headers)
target_include_directories(spile_lifting SYSTEM PRIVATE ${llvm_headers})
