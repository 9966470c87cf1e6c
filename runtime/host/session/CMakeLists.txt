find_package(Threads REQUIRED)
spile_library(session spile_interpreter spile_pid_namespace Threads::Threads
              $<TARGET_NAME_IF_EXISTS:spile_attach> $<TARGET_NAME_IF_EXISTS:spile_kernel>)
