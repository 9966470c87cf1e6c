find_package(Threads REQUIRED)
spile_library(session spile_attach spile_files spile_interpreter spile_kernel spile_module_loader
              spile_pid_namespace spile_stacks Threads::Threads)
