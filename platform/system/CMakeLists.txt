spile_library(system spile_arch bpf elf z nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# These go over every symbol or type of a kernel, which is too slow without optimization.
set_source_files_properties(btf.cpp elf_file.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
