find_package(Threads REQUIRED)
pkg_check_modules(ATTACH_LIBRARIES REQUIRED IMPORTED_TARGET libbpf)
spile_library(attach spile_bundle spile_kernel spile_system PkgConfig::ATTACH_LIBRARIES Threads::Threads)
