spile_library(remote spile_far_side)
