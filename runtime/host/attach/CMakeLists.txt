find_package(Threads REQUIRED)
pkg_check_modules(ATTACH_LIBRARIES REQUIRED IMPORTED_TARGET libbpf libelf)
spile_library(attach spile_bundle spile_kernel PkgConfig::ATTACH_LIBRARIES Threads::Threads)
