spile_library(lifting spile_module spile_passes spile_debuginfo spile_syntax spile_bpf spile_lifting_headers)
# The lifter only reads what clang wrote, so it takes no more of LLVM than the BPF back end links anyway.
spile_use_llvm(lifting bitreader)
