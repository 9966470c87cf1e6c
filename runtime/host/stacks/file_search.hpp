// Finds the files that processes have mapped, or are about to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platform/bundle/stacks.h"
#include "runtime/host/stacks/kernel_view.hpp"
#include "runtime/host/stacks/program_file.hpp"

namespace spile::host {

// The file of a handler's notice. If it cannot be found, the result has only a path.
std::unique_ptr<ProgramFile> open_noticed_file(KernelView& kernel, const spile_mapping_notice& notice);

// The map that a JIT compiler writes in the process's own /tmp, if there is one yet.
Descriptor open_perf_map(std::uint64_t pid, std::uint64_t own_pid);

// These give real paths, or "".
std::string find_program(const std::string& name);
std::string find_library(const std::string& name, const ProgramFile& user, const std::string& search_path);

// A line of /proc/PID/maps that has a file.
struct ListedMapping {
  spile_mapping mapping;  // without its identity
  std::string path;
  std::string link;  // opens the very file
};
std::vector<ListedMapping> list_mappings(int pid);

}  // namespace spile::host
