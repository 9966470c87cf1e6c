// What the running kernel says about itself.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "platform/bundle/bundle.hpp"

struct btf;

namespace spile::host {

// In hex; empty if there is none.
std::string build_id_in_notes(std::string_view notes);
std::string module_build_id(const std::string& module);

// Only then can what the bundle says of the kernel's BTF spare staprun the reading of it.
bool runs_kernel_build(const std::string& build_id);

bool is_loaded(const std::string& module);
std::vector<int> online_cpus();

// Whether a handler can be preempted, in which case the kernel skips fentry programs without cause.
bool is_fully_preemptible();

// Several for a name that static functions share; none if the kernel hides it or has no such symbol.
std::vector<std::uint64_t> run_time_addresses(const ir::Address& address);

// Throws std::runtime_error unless the running kernel is the one that the bundle was built for.
void check_running_kernel(const abi::Bundle& bundle);

// Gives the run-time address, for KernelSettings::relocate; 0 in a module that is not loaded.
std::uint64_t relocate(const ir::Address& address);

// Where a task_struct has its name, or 0 if the kernel has no BTF.
std::uint32_t task_name_offset(const abi::Bundle& bundle);

// The kernel's BTF. Lookups give 0 for a name that is not there.
class KernelTypes {
 public:
  [[nodiscard]] std::uint32_t function(const std::string& name);
  [[nodiscard]] std::uint32_t variable(const std::string& name);  // of those that each CPU has
  [[nodiscard]] std::uint32_t tracepoint(const std::string& name);
  [[nodiscard]] std::unordered_set<std::string_view> functions_starting(std::string_view prefix);
  // In bytes. Throws std::runtime_error if there is no such member.
  [[nodiscard]] std::uint32_t offset_of(const std::string& structure, std::string_view member);
  [[nodiscard]] std::optional<std::uint32_t> find_member(const std::string& structure,
                                                         std::string_view member);
  // Likewise for a structure of a loaded module, which may be built in.
  [[nodiscard]] std::uint32_t offset_in_module(const std::string& module, const std::string& structure,
                                               std::string_view member);
  [[nodiscard]] std::uint32_t size_of(const std::string& structure);

 private:
  btf* types();
  std::uint32_t find(const std::string& name, std::uint32_t kind);

  std::shared_ptr<btf> types_;
};

}  // namespace spile::host
