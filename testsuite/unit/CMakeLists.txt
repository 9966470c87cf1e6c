add_library(spile_unit_main STATIC main.cpp)
target_include_directories(spile_unit_main PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(spile_unit_main PRIVATE -O0)
spile_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})
