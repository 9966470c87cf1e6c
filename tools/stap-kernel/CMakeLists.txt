configure_file(stap-kernel ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stap-kernel COPYONLY)
install(PROGRAMS stap-kernel TYPE BIN)
