# libdw is opened only when a script asks for source lines, so just its headers are needed here.
pkg_check_modules(STACK_LIBRARIES REQUIRED IMPORTED_TARGET libelf zlib)
spile_library(stacks spile_attach spile_kernel PkgConfig::STACK_LIBRARIES ${CMAKE_DL_LIBS})
