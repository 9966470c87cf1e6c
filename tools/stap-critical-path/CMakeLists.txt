add_executable(stap-critical-path main.cpp log.cpp path.cpp report.cpp rivals.cpp slow.cpp timeline.cpp trace.cpp)
target_link_libraries(stap-critical-path PRIVATE spile_source nlohmann_json::nlohmann_json)
target_precompile_headers(stap-critical-path REUSE_FROM spile_precompiled_product)
install(TARGETS stap-critical-path)
