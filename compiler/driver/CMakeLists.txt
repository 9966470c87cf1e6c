spile_library(driver spile_syntax spile_lowering spile_semantics spile_probes spile_debuginfo spile_passes
              spile_lifting spile_bpf spile_module)
target_compile_definitions(spile_driver PRIVATE SPILE_VERSION="${PROJECT_VERSION}")
