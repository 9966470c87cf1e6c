spile_library(bundle spile_ir z)
spile_require_whole_switches(bundle)
