spile_library(probes spile_bundle spile_debuginfo spile_source spile_syscalls)

# The kernel's generic perf events, as {"NAME", PERF_COUNT_NAME} rows.
find_file(PERF_EVENT_HEADER linux/perf_event.h REQUIRED)
file(READ ${PERF_EVENT_HEADER} text)
string(REGEX MATCHALL "\tPERF_COUNT_[A-Z0-9_]+[\t ]*=" rows "${text}")
list(TRANSFORM rows REPLACE "\tPERF_COUNT_([A-Z0-9_]+).*" "{\"\\1\", PERF_COUNT_\\1},\n")
list(JOIN rows "" rows)
file(CONFIGURE OUTPUT perf_counts.inc CONTENT "${rows}")
target_include_directories(spile_probes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
