pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
spile_library(pid_namespace PkgConfig::LIBBPF spile_kernel)
