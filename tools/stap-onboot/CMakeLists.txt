configure_file(stap-onboot ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stap-onboot COPYONLY)
install(PROGRAMS stap-onboot TYPE BIN COMPONENT runtime)

foreach(part start initramfs-tools-hook initramfs-tools-script dracut-module dracut-hook)
  configure_file(${part} ${PROJECT_BINARY_DIR}/share/spile/onboot/${part} COPYONLY)
  install(PROGRAMS ${part} DESTINATION share/spile/onboot COMPONENT runtime)
endforeach()
