pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
spile_library(kernel spile_bundle PkgConfig::LIBBPF)
