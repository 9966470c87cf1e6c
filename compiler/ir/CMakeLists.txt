spile_library(passes spile_bundle)
