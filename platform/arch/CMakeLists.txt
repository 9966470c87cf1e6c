spile_library(arch spile_ir)
# Only the compiler decodes instructions, so the linker takes nothing of LLVM for staprun.
include(x86_64/disassembler.cmake)
target_compile_definitions(spile_arch PRIVATE SPILE_MACHINE="${CMAKE_SYSTEM_PROCESSOR}")
