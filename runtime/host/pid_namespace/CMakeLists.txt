pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
spile_library(pid_namespace PkgConfig::LIBBPF $<TARGET_NAME_IF_EXISTS:spile_kernel>)
