spile_library(ir spile_abi)
