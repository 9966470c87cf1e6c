find_library(ZYDIS_LIBRARY Zydis REQUIRED)
# Only the compiler decodes instructions, so staprun must not come to depend on the library.
spile_library(arch spile_ir -Wl,--push-state,--as-needed,${ZYDIS_LIBRARY},--pop-state)
target_compile_definitions(spile_arch PRIVATE SPILE_MACHINE="${CMAKE_SYSTEM_PROCESSOR}")
