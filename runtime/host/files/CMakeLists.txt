spile_library(files)
