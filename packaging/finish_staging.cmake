# CPack runs this on the staged files. It puts in the static programs and their notices, and compresses the manual.
file(GLOB_RECURSE staged ${CPACK_TEMPORARY_DIRECTORY}/*)
foreach(file ${staged})
  cmake_path(GET file FILENAME name)
  if(file MATCHES "/bin/[^/]*$" AND EXISTS ${CPACK_SPILE_STATIC}/${name})
    # stap --check tries a uprobe on staprun's main.
    execute_process(COMMAND llvm-strip-19 --keep-symbol=main -o ${file} ${CPACK_SPILE_STATIC}/${name} COMMAND_ERROR_IS_FATAL ANY)
  elseif(name STREQUAL copyright)
    execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/notices OUTPUT_VARIABLE notices COMMAND_ERROR_IS_FATAL ANY)
    file(APPEND ${file} "${notices}")
  elseif(file MATCHES "/share/man/" AND CPACK_GENERATOR STREQUAL DEB)
    execute_process(COMMAND gzip -9n ${file} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
