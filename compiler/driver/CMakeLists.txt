spile_library(driver spile_syntax spile_lowering spile_semantics spile_probes spile_debuginfo spile_ir
              spile_bpf spile_module spile_vm spile_remote)
set_source_files_properties(help.cpp PROPERTIES COMPILE_DEFINITIONS SPILE_VERSION="${PROJECT_VERSION}")
