spile_library(far_side spile_files spile_system Threads::Threads)
