spile_library(regex spile_ir)
