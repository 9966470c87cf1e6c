configure_file(stap_flame.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stap-flame COPYONLY)
install(PROGRAMS stap_flame.py TYPE BIN RENAME stap-flame)
