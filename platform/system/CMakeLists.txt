spile_library(system)
