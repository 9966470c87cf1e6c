find_package(ZLIB REQUIRED)
spile_library(abi ZLIB::ZLIB)
