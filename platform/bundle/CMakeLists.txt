find_package(ZLIB REQUIRED)
spile_library(bundle spile_ir ZLIB::ZLIB)
spile_require_whole_switches(bundle)
