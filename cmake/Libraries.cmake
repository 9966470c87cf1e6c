# The libraries that Spile uses. Each is linked by its plain name, so that a static link finds the archive.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.75 CONFIG REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
pkg_check_modules(FOUND_BY_PKG_CONFIG REQUIRED libbpf>=1.0 libdw libelf libzstd ncursesw zlib)

# Distributions have fmt only as a shared library, whose name changes with each release. Its headers hold all of it.
find_package(fmt 9 REQUIRED)
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
add_library(spile_fmt STATIC cmake/fmt.cpp)
target_include_directories(spile_fmt SYSTEM PUBLIC ${fmt_headers})

# Clang compiles the run-time library to BPF, and stap reads its bitcode, so the two have one version.
find_package(LLVM CONFIG REQUIRED HINTS /usr/lib/llvm-${llvm_version} /usr/lib64/llvm${llvm_version})
find_program(BPF_CLANG NAMES clang-${LLVM_VERSION_MAJOR} clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# Links these parts of LLVM statically: its shared library would double the start-up time.
function(spile_use_llvm name)
  execute_process(COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles ${ARGN}
                  OUTPUT_VARIABLE archives COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(archives UNIX_COMMAND "${archives}")
  list(TRANSFORM archives PREPEND "${CMAKE_SYSROOT}")
  target_include_directories(spile_${name} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(spile_${name} PRIVATE ${archives} z zstd)
endfunction()
