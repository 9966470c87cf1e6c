pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)
spile_library(monitor spile_ir)
# Its flags would make the precompiled header unusable.
target_link_libraries(spile_monitor PRIVATE $<LINK_ONLY:PkgConfig::CURSES>)
