spile_library(arch spile_ir)
target_compile_definitions(spile_arch PRIVATE SPILE_MACHINE="${CMAKE_SYSTEM_PROCESSOR}")
