configure_file(stap_image.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stap-image COPYONLY)
install(PROGRAMS stap_image.py TYPE BIN RENAME stap-image)
