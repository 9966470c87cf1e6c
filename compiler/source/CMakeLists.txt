spile_library(source)
