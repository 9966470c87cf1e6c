spile_library(debuginfo spile_bundle spile_system dw Threads::Threads)

# These go over every symbol, type or DWARF entry of a kernel, which is too slow without optimization.
set_source_files_properties(btf.cpp symbol_table.cpp functions.cpp dwarf/entries.cpp dwarf/index.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
