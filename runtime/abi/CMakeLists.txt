spile_library(abi)
