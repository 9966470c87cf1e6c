spile_use_llvm(arch x86disassembler x86desc x86info)
