// What the running kernel says about itself.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "platform/system/btf.hpp"
#include "platform/system/elf_file.hpp"

namespace spile::host {

// In hex; empty if there is none.
std::string module_build_id(const std::string& module);

// Only then can what the bundle says of the kernel's BTF spare staprun the reading of it.
bool runs_kernel_build(const std::string& build_id);

bool is_loaded(const std::string& module);
std::vector<int> online_cpus();

// Whether a handler can be preempted, in which case the kernel skips fentry programs without cause.
bool is_fully_preemptible();
bool is_real_time();

// Several for a name that static functions share; none if the kernel hides it or has no such symbol.
std::vector<std::uint64_t> run_time_addresses(const ir::Address& address);

// Throws std::runtime_error unless the running kernel is the one that the bundle was built for.
void check_running_kernel(const abi::Bundle& bundle);

// Gives the run-time address, for KernelSettings::relocate; 0 in a module that is not loaded.
std::uint64_t relocate(const ir::Address& address);

// The BTF id of one of abi::optional_functions, or 0 if the kernel lacks it.
std::uint32_t optional_function(const abi::Bundle& bundle, KernelTypes& types, const std::string& name);

// Where a task_struct has its name, or 0 if the kernel has no BTF.
std::uint32_t task_name_offset(const abi::Bundle& bundle);

}  // namespace spile::host
