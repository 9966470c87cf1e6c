pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
spile_library(bpf_back_end spile_attach PkgConfig::LIBBPF)
