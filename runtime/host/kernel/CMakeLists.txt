spile_library(kernel spile_bundle spile_system)
