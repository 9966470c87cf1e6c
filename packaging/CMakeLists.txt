# What an installation holds beside the programs, and the two Debian packages.

# Makes and installs the manual page NAME.SECTION from a file in docs/.
find_program(LOWDOWN lowdown REQUIRED)
function(spile_manual_page component document name section summary)
  string(SUBSTRING ${section} 0 1 folder)
  set(source ${PROJECT_SOURCE_DIR}/docs/${document})
  add_custom_command(
    OUTPUT ${name}.${section} DEPENDS ${source} manual-page VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual-page ${source} ${name}.${section} ${summary} ${PROJECT_VERSION})
  target_sources(manual PRIVATE ${name}.${section})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section} DESTINATION share/man/man${folder}
          COMPONENT ${component})
endfunction()

add_custom_target(manual)
add_dependencies(stap manual)
spile_manual_page(compiler stap.md stap 1 "compile and run a SystemTap script")
spile_manual_page(compiler vm.md stap-vm 1 "run a script or command in a throw-away guest")
spile_manual_page(compiler vm.md stap-kernel 1 "fetch a kernel for a guest")
spile_manual_page(compiler language.md stap-language 7 "the script language")
spile_manual_page(compiler probes.md stapprobes 3stap "probe points and their variables")
spile_manual_page(compiler critical-path.md stap-critical-path 1 "find what a command waited for")
spile_manual_page(compiler exporter.md stap-exporter 8 "serve scripts' metrics to Prometheus")
spile_manual_page(compiler stacks.md stap-flame 1 "draw a flame graph")
spile_manual_page(runtime boot.md stap-onboot 8 "trace from the start of a boot")
spile_manual_page(runtime staprun.md staprun 8 "run a compiled SystemTap script")

install(PROGRAMS stap-merge TYPE BIN COMPONENT runtime)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME stap)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME staprun COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/spile)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/spile)

set(licence "")
foreach(part LICENSE LICENSES/MIT.txt)
  file(READ ${PROJECT_SOURCE_DIR}/${part} text)
  string(APPEND licence "${text}\n")
endforeach()
file(CONFIGURE OUTPUT copyright CONTENT "${licence}" @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION share/doc/spile)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION share/doc/spile-runtime COMPONENT runtime)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Spile project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "SystemTap scripts on BPF")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/compress_manual.cmake)
set(CPACK_COMPONENTS_ALL compiler runtime)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# SystemTap's packages hold commands and manual pages of the same names.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME spile-runtime)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "staprun, which runs scripts that were compiled elsewhere.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS "initramfs-tools | dracut")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONFLICTS systemtap-runtime)

set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME spile)
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The compiler stap, with its tapset, examples and manual.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "spile-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS "libdebuginfod1, clang-19, gcc, make, openssh-client, python3")
set(CPACK_DEBIAN_COMPILER_PACKAGE_SUGGESTS "qemu-system-x86, kmod, patchelf")
set(CPACK_DEBIAN_COMPILER_PACKAGE_CONFLICTS "systemtap, systemtap-doc")
include(CPack)
