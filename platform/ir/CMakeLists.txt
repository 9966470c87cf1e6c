spile_library(ir)
