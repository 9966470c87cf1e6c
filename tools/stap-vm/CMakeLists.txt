add_executable(stap-vm main.cpp)
target_link_libraries(stap-vm PRIVATE spile_vm)
install(TARGETS stap-vm)
