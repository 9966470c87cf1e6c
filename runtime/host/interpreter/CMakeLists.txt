spile_library(interpreter spile_abi)
