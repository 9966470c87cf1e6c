spile_library(regex spile_passes)
