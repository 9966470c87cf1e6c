spile_library(bpf_back_end spile_attach bpf)
