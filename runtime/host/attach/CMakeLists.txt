spile_library(attach spile_bundle spile_kernel spile_system bpf elf Threads::Threads)
