pkg_check_modules(DEBUGINFO REQUIRED IMPORTED_TARGET libdw libelf zlib)
find_package(Threads REQUIRED)
spile_library(debuginfo spile_bundle spile_system PkgConfig::DEBUGINFO Threads::Threads ${CMAKE_DL_LIBS})

# These go over every symbol, type or DWARF entry of a kernel, which is too slow without optimization.
set_source_files_properties(btf.cpp elf_file.cpp functions.cpp dwarf/entries.cpp dwarf/index.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
