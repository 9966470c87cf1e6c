pkg_check_modules(SYSTEM_LIBRARIES REQUIRED IMPORTED_TARGET libbpf libelf zlib)
spile_library(system spile_arch PkgConfig::SYSTEM_LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# These go over every symbol or type of a kernel, which is too slow without optimization.
set_source_files_properties(btf.cpp elf_file.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
