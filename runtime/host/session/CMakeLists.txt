spile_library(session spile_attach spile_files spile_interpreter spile_kernel spile_module_back_end spile_bpf_back_end
              spile_pid_namespace spile_stacks spile_far_side spile_monitor nlohmann_json::nlohmann_json Threads::Threads)
