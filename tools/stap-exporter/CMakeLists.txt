configure_file(stap_exporter.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stap-exporter COPYONLY)
install(PROGRAMS stap_exporter.py TYPE BIN RENAME stap-exporter)
