spile_library(syntax spile_source)
target_link_libraries(spile_syntax PRIVATE Boost::headers)
