spile_library(monitor spile_ir ncursesw tinfo)
