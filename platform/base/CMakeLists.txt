# The shared libarchive would load libxml2 and ICU at every start of staprun. From the static libraries, the
# linker takes only the four decompressors.
foreach(name archive lzma zstd lz4)
  find_library(${name}_ARCHIVE NAMES lib${name}.a REQUIRED)
  list(APPEND decompressors ${${name}_ARCHIVE})
endforeach()
spile_library(base ${decompressors} z)

# These go over whole symbol tables and cache entries, which is too slow without optimization.
set_source_files_properties(hash.cpp text.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
